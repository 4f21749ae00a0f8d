"""What rules can know of a board, and how each is read. `gpu_topics` has those about its workloads."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from jetprov.errors import UnreadableOutput
from jetprov.facts.bootability import BootabilitySurvey
from jetprov.facts.bsp import BspSurvey
from jetprov.facts.maintenance import BootLockSurvey, Disk, DiskSurvey, HostKeySurvey, UpgradeSurvey
from jetprov.facts.measurement_conditions import ThermalSurvey
from jetprov.facts.packages import DpkgSurvey, PackageSurvey
from jetprov.facts.power import ModeState, PowerSurvey
from jetprov.facts.running import ProblemSurvey, Status
from jetprov.findings import Finding
from jetprov.jetson import known_faults, packages
from jetprov.jetson.apt import Transaction
from jetprov.jetson.boot import Firmware
from jetprov.jetson.bsp import Bsp
from jetprov.jetson.clocks import Clocks
from jetprov.jetson.facts import JetsonFacts
from jetprov.jetson.packages import Package
from jetprov.jetson.power_conf import PowerConf, parse_conf
from jetprov.jetson.thermal import Thermal
from jetprov.remote.reads import Query, ReadText
from jetprov.report.model import GateReport, TaskReport
from jetprov.rules._readings import NotApplicable, OnlyRoot, Site, Steps, Topic, Unread, topic
from jetprov.rules.util.waivers import Waiver

_MODULES = 'cd "/lib/modules/$(uname -r)" && grep -hsoE "/($1)\\.ko" modules.dep modules.builtin; exit 0'
# Asking Docker would start a daemon that somebody has stopped, if its socket is still open.
_RUNTIMES = """
command -v docker >/dev/null && command -v nvidia-container-runtime >/dev/null || exit 0
systemctl is-active --quiet docker.service || exit 0
docker info --format '{{json .Runtimes}}'
"""


@dataclass(frozen=True)
class Software:
    """Of the packages and kernel modules that known faults name, those that the board has."""

    versions: Mapping[str, str]
    modules: Sequence[str] = ()


jetson: Topic[JetsonFacts] = Topic("the facts")
soc: Topic[str] = Topic("the SoC")
l4t: Topic[str] = Topic("the L4T release")
boot_id: Topic[str] = Topic("the boot id")
# jetson_packages, jetson_power_mode and jetson_clocks, as variables or tasks set them.
declared: Topic[Mapping[str, Any]] = Topic("the declaration")
tasks: Topic[Sequence[TaskReport]] = Topic("the declared state")
gates: Topic[Sequence[GateReport]] = Topic("the gates")
# What the facts, the modules and the gates have remarked on.
noted: Topic[Sequence[Finding]] = Topic("the run's findings")
lapsed_waivers: Topic[Sequence[Waiver]] = Topic("the waivers")
# By rule: why it could not be judged.
unread: Topic[Mapping[str, Unread]] = Topic("what was not read")


def of_facts(facts: JetsonFacts | None) -> dict[Topic[Any], object]:
    if facts is None:
        return {}
    unknown = Unread(f"neither {packages.CORE} nor /etc/nv_tegra_release tells the L4T release")
    return {jetson: facts, soc: facts.soc, l4t: facts.l4t or unknown}


def of_packages(installed: Mapping[str, Package]) -> dict[Topic[Any], object]:
    """What a listing of packages tells by itself."""
    known: dict[Topic[Any], object] = {broken_packages: [p.name for p in installed.values() if not p.sound]}
    known[software] = Software({name: package.version for name, package in installed.items()})
    if release := packages.release_of(installed):
        known |= {l4t: release, bsp: Bsp(installed, running_kernel="")}
    return known


@topic("the BSP")
def bsp(site: Site) -> Steps[Bsp]:
    survey = site.survey(BspSurvey)
    yield
    found = survey.bsp()
    if found.release is None:
        message = f"this board's BSP does not come from apt: {packages.CORE} is not installed"
        raise Unread(message, "Only NVIDIA's Ubuntu-based L4T can be judged.", "warning")
    return replace(found, unreadable=[why for why in found.unreadable if "nvbootctrl" not in why])


@topic("the boot firmware")
def firmware(site: Site) -> Steps[Firmware]:
    survey = site.survey(BspSurvey)
    yield
    found = survey.bsp()
    if trouble := [why for why in found.unreadable if "nvbootctrl" in why]:
        raise Unread(trouble[0]) if site.is_root else OnlyRoot("the boot firmware")
    if found.firmware is None:
        raise NotApplicable
    return found.firmware


@topic("what the next boot needs")
def boot_problems(site: Site) -> Steps[Sequence[Finding]]:
    survey = BootabilitySurvey(site.reader)
    yield
    return survey.bootability().findings


@topic("the services")
def service_problems(site: Site) -> Steps[Sequence[Status]]:
    survey = ProblemSurvey(site.reader)
    yield
    return survey.problems()


@topic("the packages and kernel modules")
def software(site: Site) -> Steps[Software]:
    survey = site.survey(PackageSurvey, known_faults.PACKAGES)
    modules = site.reader.ask(Query(["sh", "-c", _MODULES, "sh", "|".join(known_faults.MODULES)]))
    yield
    names = [path[1:].removesuffix(".ko") for path in modules.value.answer("grep").split()]
    return Software({name: package.version for name, package in survey.installed().items()}, names)


@topic("Docker's runtimes")
def docker_runtimes(site: Site) -> Steps[Sequence[str]]:
    """Where Docker runs and NVIDIA's toolkit is installed."""
    said = site.reader.ask(Query(["sh", "-c", _RUNTIMES], timeout=60))
    yield
    if not site.is_root and "permission denied" in said.value.output.lower():
        raise OnlyRoot("Docker's runtimes")
    if not (text := said.value.answer("docker info").strip()):
        raise NotApplicable
    try:
        return sorted(dict(json.loads(text)))
    except (ValueError, TypeError):
        raise UnreadableOutput("docker info", text) from None


@topic("the state of dpkg")
def broken_packages(site: Site) -> Steps[Sequence[str]]:
    survey = site.survey(DpkgSurvey)
    yield
    return survey.broken()


@topic("what apt would upgrade")
def upgrade(site: Site) -> Steps[Transaction]:
    survey = site.survey(UpgradeSurvey)
    yield
    if not survey.has_lists():
        message = "apt has no package lists, so what an upgrade would bring is not known"
        raise Unread(message, "Run 'apt-get update' on the board.", "warning")
    return survey.transaction()


@topic("/run/reboot-required")
def reboot_request(site: Site) -> Steps[Sequence[str] | None]:
    """The packages that ask for a reboot, which may be none. None where nothing asks."""
    flag, names = (site.reader.ask(ReadText(f"/run/reboot-required{end}")) for end in ("", ".pkgs"))
    yield
    return None if flag.value is None else sorted(set((names.value or "").split()))


@topic("the power mode")
def mode(site: Site) -> Steps[ModeState]:
    survey = site.survey(PowerSurvey)
    yield
    return survey.mode()


@topic("the board's power modes")
def power_conf(site: Site) -> Steps[PowerConf]:
    survey = site.survey(PowerSurvey)
    yield
    path = survey.mode().conf_path
    text = site.reader.ask(ReadText(path))
    yield
    if text.value is None:
        raise Unread(f"{path} does not exist", "Link it to this module's conf in /etc/nvpmodel.")
    return parse_conf(text.value)


@topic("the clocks")
def clocks(site: Site) -> Steps[Clocks]:
    survey = site.survey(PowerSurvey)
    if not site.is_root:
        raise OnlyRoot("the clocks")
    yield
    return survey.clocks()


@topic("what locks the clocks at boot")
def clock_lockers(site: Site) -> Steps[Sequence[str]]:
    survey = site.survey(BootLockSurvey)
    yield
    return survey.files()


@topic("the thermal state")
def thermal(site: Site) -> Steps[Thermal]:
    survey = site.survey(ThermalSurvey)
    yield
    return survey.thermal()


@topic("the free space")
def disks(site: Site) -> Steps[Sequence[Disk]]:
    survey = DiskSurvey(site.reader)
    yield
    return survey.disks()


@topic("the SSH host keys")
def host_keys(site: Site) -> Steps[Sequence[str]]:
    survey = HostKeySurvey(site.reader)
    yield
    if not (fingerprints := survey.fingerprints()):
        raise NotApplicable
    return fingerprints


@topic("the time")
def seconds_ahead(site: Site) -> Steps[float]:
    """Of the controller's clock, at least: the time that the answer took counts in the board's favour."""
    # The second exchange is the short one.
    yield
    asked, said = time.time(), site.reader.ask(Query(["date", "+%s"]))
    yield
    text = said.value.answer("date")
    try:
        return int(text) - min(max(int(text), asked), time.time())
    except (ValueError, OverflowError):
        raise UnreadableOutput("date", text) from None
