"""Everything that jetprov knows about a board before it runs a task, in one round trip."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TypeVar

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.facts.packages import PackageSurvey
from jetprov.facts.power import PowerSurvey
from jetprov.facts.system import TEMPLATE_FACTS, SystemSurvey
from jetprov.findings import Finding, Severity
from jetprov.jetson import identity, packages, versions
from jetprov.jetson.catalogue import JETPACK_OF_L4T
from jetprov.jetson.facts import JetsonFacts
from jetprov.jetson.packages import COMPONENTS, Package
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Glob, Query, ReadText

T = TypeVar("T")
_DEVICE_TREE = "/sys/firmware/devicetree/base"
_FROM_UNAME = ("system", "nodename", "hostname", "kernel", "machine", "architecture")
_FROM_OS_RELEASE = (
    "distribution",
    "distribution_release",
    "distribution_version",
    "distribution_major_version",
    "os_family",
)
SYSTEM_FACTS = (*_FROM_UNAME, *_FROM_OS_RELEASE, *TEMPLATE_FACTS)


@dataclass(frozen=True)
class Facts:
    # Under Ansible's names, less their prefix.
    system: Mapping[str, object]
    jetson: JetsonFacts | None
    findings: Sequence[Finding]
    # More of Ansible's, which stay out of reports.
    for_templates: Mapping[str, object] = field(default_factory=dict)

    def as_dict(self) -> dict[str, object]:
        return {**self.system, "jetson": asdict(self.jetson) if self.jetson else None}


def gather(reader: Reader, is_root: bool, *, for_templates: bool = False) -> Facts:
    survey = _Survey(reader, is_root)
    return survey.facts(SystemSurvey(reader).parts if for_templates else ())


class _Survey:
    def __init__(self, reader: Reader, is_root: bool) -> None:
        self._is_root = is_root
        self._findings: list[Finding] = []
        # The slowest programs go first, so that the others run beside them.
        self._power = PowerSurvey(reader)
        self._uname = reader.ask(Query(["uname", "-snrm"]))
        self._os_release = reader.ask(ReadText("/etc/os-release"))
        self._compatible = reader.ask(ReadText(f"{_DEVICE_TREE}/compatible"))
        self._model = reader.ask(ReadText(f"{_DEVICE_TREE}/model"))
        self._boot_control = reader.ask(ReadText("/etc/nv_boot_control.conf"))
        self._release_file = reader.ask(ReadText("/etc/nv_tegra_release"))
        self._cuda_files = [
            reader.ask(ReadText(f"/usr/local/cuda/version.{kind}")) for kind in ("json", "txt")
        ]
        self._deepstream_file = reader.ask(ReadText("/opt/nvidia/deepstream/deepstream/version"))
        self._dla_devices = reader.ask(Glob("/sys/bus/platform/devices/*.nvdla[0-9]"))
        versioned = ("libnvinfer[0-9]*", "tensorrt", "libcudnn[0-9]*", "cuda-cudart-*", "deepstream-*")
        self._packages = PackageSurvey(reader, (packages.CORE, *versioned))

    def facts(self, parts: Sequence[Callable[[], Mapping[str, object]]]) -> Facts:
        system = self._readable(self._system) or {}
        jetson = self._jetson(system.get("kernel"))
        # Only a template that uses one of these is the worse for its absence, and it says so itself.
        more = {name: fact for part in parts for name, fact in (self._readable(part, "info") or {}).items()}
        return Facts(system, jetson, self._findings, more)

    def _readable(self, read: Callable[[], T], severity: Severity = "error") -> T | None:
        """One fact that cannot be read is reported, and does not cost the others."""
        try:
            return read()
        except JetprovError as error:
            self._findings.append(Finding("unreadable-fact", severity, error.message, error.remedy))
            return None

    def _system(self) -> dict[str, str]:
        said = self._uname.value.answer("uname")
        if len(said.split()) != 4:
            raise UnreadableOutput("uname", said)
        system, node, kernel, machine = said.split()
        pairs = (line.partition("=") for line in (self._os_release.value or "").splitlines())
        release = {key: value.strip("\"'") for key, _, value in pairs}
        facts = dict(
            zip(_FROM_UNAME, (system, node, node.split(".")[0], kernel, machine, machine), strict=True)
        )
        if name := release.get("ID"):
            version, codename = release.get("VERSION_ID", ""), release.get("VERSION_CODENAME", "")
            family = (release.get("ID_LIKE", "").split() or [name])[-1]
            values = (name.capitalize(), codename, version, version.split(".")[0], family.capitalize())
            facts.update(zip(_FROM_OS_RELEASE, values, strict=True))
        return facts

    def _jetson(self, kernel: str | None) -> JetsonFacts | None:
        flashed = self._readable(lambda: identity.flashed_part_number(self._boot_control.value or ""))
        board = self._readable(lambda: identity.identify(self._compatible.value or "", flashed))
        if board is None:
            self._findings.append(
                Finding("not-a-jetson", "info", "this host is not a Jetson: it has no Tegra SoC")
            )
            return None
        installed = self._readable(self._packages.installed) or {}
        l4t = self._readable(lambda: self._l4t(installed))
        return JetsonFacts(
            module=board.module,
            part_number=board.part_number,
            model=self._readable(lambda: (self._model.value or "").strip("\0\n") or None),
            soc=board.soc,
            sm=board.sm,
            dla_cores=len(self._dla_devices.value) if board.dla_cores is None else board.dla_cores,
            l4t=l4t,
            jetpack=JETPACK_OF_L4T.get(l4t or ""),
            kernel=kernel,
            cuda=self._readable(lambda: self._cuda(installed)),
            cudnn=self._readable(lambda: packages.version_of(COMPONENTS["cudnn"], installed)),
            tensorrt=self._readable(lambda: packages.version_of(COMPONENTS["tensorrt"], installed)),
            deepstream=self._readable(lambda: self._deepstream(installed)),
            power_mode=self._readable(self._power_mode),
            clocks_locked=self._readable(self._clocks_locked),
        )

    def _l4t(self, installed: Mapping[str, Package]) -> str | None:
        """The packages are the truth: the release file is a conffile, and can outlive an upgrade."""
        core = installed.get(packages.CORE)
        packaged = versions.l4t_of_package(core.version) if core else None
        text = self._release_file.value
        written = self._readable(lambda: versions.l4t_of_release_file(text)) if text else None
        if packaged and written and packaged != written:
            message = f"/etc/nv_tegra_release says {written}, but the installed packages are {packaged}"
            self._findings.append(Finding("release-file-stale", "warning", message, "Go by the packages."))
        return packaged or written

    def _cuda(self, installed: Mapping[str, Package]) -> str | None:
        """Of several toolkits, the one behind /usr/local/cuda."""
        text = next((file.value for file in self._cuda_files if file.value), None)
        return versions.cuda_of_text(text) if text else packages.version_of(COMPONENTS["cuda"], installed)

    def _deepstream(self, installed: Mapping[str, Package]) -> str | None:
        """An installation from the tarball has no package."""
        if text := self._deepstream_file.value:
            return versions.deepstream_of_version_file(text)
        return packages.version_of(COMPONENTS["deepstream"], installed)

    def _power_mode(self) -> str | None:
        state = self._power.mode()
        if state.saved and state.doubts:
            message = f"the saved power mode {state.saved.name} is not live: {'; '.join(state.doubts)}"
            self._findings.append(
                Finding("power-mode-not-live", "warning", message, "Set jetson_power_mode and apply.")
            )
        if state.stray_conf:
            message = f"nvpmodel has recorded {state.stray_conf} as its conf, and the board does not run that"
            remedy = "Apply with jetson_power_mode, or run 'sudo nvpmodel -f /etc/nvpmodel.conf'."
            self._findings.append(Finding("power-conf-stray", "warning", message, remedy))
        return state.live_name

    def _clocks_locked(self) -> bool | None:
        if self._is_root:
            return self._power.clocks().locked
        self._findings.append(
            Finding(
                "needs-root", "info", "the clocks were not read: only root may", "Use -K or 'become: true'."
            )
        )
        return None
