"""Every rule, as a pure function: a board on which it fires, and a near miss on which it passes."""

import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.cuda.compute_cache import UnknownFormat, entry_files, parse_entry, ptx_maker
from jetprov.cuda.targets import Target
from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.facts import bootability
from jetprov.facts.gpu_discovery import TensorrtView, TensorrtViewSurvey
from jetprov.facts.maintenance import Disk, parse_disks, parse_fingerprints
from jetprov.facts.power import ModeState
from jetprov.facts.running import Status
from jetprov.findings import Finding
from jetprov.jetson import clocks
from jetprov.jetson.apt import Source, Transaction
from jetprov.jetson.boot import Firmware
from jetprov.jetson.clocks import Clock
from jetprov.jetson.known_faults import FAULTS
from jetprov.jetson.nvpmodel import SavedMode
from jetprov.jetson.packages import parse_installed
from jetprov.jetson.thermal import Thermal
from jetprov.remote.reader import Reader
from jetprov.report.model import GateReport, TaskReport
from jetprov.rules._readings import OnlyRoot, Readings, Site, Topic, Unread, read
from jetprov.rules.contract import FleetRule, Rule
from jetprov.rules.util import docs, evaluate, gpu_topics, topics
from jetprov.rules.util.evaluate import all_rules, judge, judge_fleet
from jetprov.rules.util.exemptions import declaration
from jetprov.rules.util.waivers import Waiver
from jetprov.tensorrt.plan_header import Header
from tests.rules import healthy
from tests.rules.healthy import (
    CLOCKS,
    STAMP,
    board,
    bsp,
    cache,
    census,
    engine,
    index_of,
    jetson,
    library,
    packages,
    service,
)

OLD, NEW = "35.3.1-20230319081403", "35.5.0-20240219203809"
SOUND = {}
VENDOR = bsp(board_name="example-carrier")
SLOW = library(ptx=72)
LOW_MODE = {topics.mode: ModeState(SavedMode(0, "15W"), [])}
CUDA_13 = {gpu_topics.target: Target(87, (13, 0))}


def upgrade(name):
    return {topics.upgrade: Transaction({name: NEW}, [], {name: healthy.VERSION})}


def task(**fields):
    return {topics.tasks: [*healthy.HEALTHY[topics.tasks], TaskReport(name="t", module="copy", **fields)]}


def noted(rule, subject):
    return {topics.noted: [Finding(rule, "error", f"{subject} is in trouble", subject=subject)]}


def gate(rule, status):
    report = GateReport(name="dla", type="dla_contexts", status=status, measured=4, limit=8)
    return {topics.gates: [report]} | noted(rule, "dla")


def source(address="https://example.com/t234", suite="r35.4"):
    return bsp(sources=[Source(address, suite)])


def thermal(degrees=50, throttles=(), **events):
    return {topics.thermal: Thermal({"gpu": degrees}, throttles, events)}


def booting(extlinux="LABEL a\nLINUX /boot/Image", fstab="", listing=""):
    found = bootability.judge("# R35 (release)", extlinux, fstab, f"{listing}end")
    return {topics.boot_problems: found.findings}


def unit(phase):
    return {topics.service_problems: [Status("app.service", phase, restarts=28, ending="signal 6")]}


CONFIRMER = "nv-l4t-bootloader-config.service\n"
# By rule: what makes it fire, words of its finding, and what comes near without firing it.
CASES = {
    "apt-source-off": (bsp(sources=[]), "commented out", SOUND),
    "apt-source-other-release": (source(suite="r35.5"), "names r35.5", source(suite="stable")),
    "apt-source-unfilled": (source("https://me:secret@example.com/<SOC>"), "<SOC>", SOUND),
    "boot-entry-invalid": (booting("DEFAULT b\nLABEL a\nLINUX /boot/Image"), "'b'", booting()),
    "boot-file-missing": (bsp(boot_files={}), "/boot/Image", SOUND),
    "boot-file-replaced": (bsp(boot_files={"/boot/Image": "b" * 32}), "b" * 32, SOUND),
    "boot-not-confirmed": (
        booting(listing=f"installed {CONFIRMER}enabled nv_update_verifier.service\n"),
        "nv-l4t-bootloader-config",
        booting(listing=f"installed {CONFIRMER}enabled {CONFIRMER}"),
    ),
    "bootloader-ahead": (packages("bootloader", version=NEW), "35.5.0", packages("bootloader", version=OLD)),
    "bsp-partly-held": (packages("kernel", held=False), "not held: nvidia-l4t-kernel", SOUND),
    "bsp-unpinned": (packages("core", "cuda", "bootloader", "kernel", held=False), "4 packages", SOUND),
    "cache-index-invalid": (cache(index=b""), "app.service", cache(index=b"", makers={})),
    "cache-over-limit": (cache(index=index_of(250 << 20)), "268435456", cache(index=index_of(200 << 20))),
    "cache-stale": (
        cache(makers={("Mar 19 202308:14:00", 87): 3}),
        "Mar 19 2023",
        cache(makers={("Mar 19 202308:14:00", 87): 3, (STAMP, 87): 1}),
    ),
    "cache-unusable": (SLOW | service(cache=None), "neither HOME nor", service(cache=None)),
    "clock-skew": ({topics.seconds_ahead: -3 * 86400.0}, "behind the controller's by 3 days", SOUND),
    "clocks-not-locked": ({topics.clocks: replace(CLOCKS, memory=Clock(1, 2, False))}, "EMC", SOUND),
    "clocks-not-persistent": ({topics.clock_lockers: []}, "next reboot", SOUND),
    "container-engine-other-tensorrt": (
        healthy.container(mounts=[healthy.ENGINE], tensorrt=["8.6.2.3-1+cuda11.4"]),
        "app has 8.6.2",
        healthy.container(mounts=[healthy.ENGINE[:-1]], tensorrt=["8.6.2.3-1+cuda11.4"]),
    ),
    "container-library-missing": (
        healthy.unmountable("/usr/lib/libnvdla_compiler.so"),
        "libnvdla_compiler.so",
        healthy.unmountable("/usr/lib/libnvargus.so"),
    ),
    "image-other-l4t": (
        healthy.container(l4t=("36.2", "its tag")),
        "is for L4T 36.2",
        healthy.container(l4t=("34.1", "its tag")),
    ),
    "container-runtime-missing": ({topics.docker_runtimes: ["runc"]}, "its runtimes: runc", SOUND),
    "desktop-driver": ({healthy.desktop_packages: ["libnvidia-gl-535"]}, "libnvidia-gl-535", SOUND),
    "torch-without-cuda": ({healthy.torches_without_cuda: ["/opt/a/torch"]}, "cannot use the GPU", SOUND),
    "developer-preview": (jetson(l4t="36.2.0"), "36.3.0", jetson(l4t="41.1.0")),
    "dla-unusable": ({gpu_topics.tensorrt_view: TensorrtView(dla_cores=0)}, "8.5.2 sees 0", SOUND),
    "dpkg-unfinished": ({topics.broken_packages: ["nvidia-l4t-bootloader"]}, "nvidia-l4t-bootloader", SOUND),
    "engine-damaged": (engine(Header((8, 5), 900), 500), "500 bytes of 900", engine(Header((8, 4)))),
    "engine-other-tensorrt": (engine(Header((8, 5, 1))), "8.5.1", engine(Header((8, 5, 2, 9)))),
    "firmware-behind": (
        {topics.firmware: Firmware("35.3.1")},
        "35.3.1",
        {topics.firmware: Firmware("35.5.0")},
    ),
    "firmware-slot-switch": ({topics.firmware: Firmware(None, 0, "A", "B")}, "A to B", SOUND),
    "firmware-staged": (bsp(capsule_staged=True), "UpdateCapsule", SOUND),
    "firmware-update-failed": ({topics.firmware: Firmware(None, 3)}, "capsule status 3", SOUND),
    "fstab-stops-boot": (
        booting(fstab="LABEL=d /data ext4 ro", listing="absent LABEL=d\n"),
        "/data",
        booting(fstab="LABEL=d /data ext4 ro,nofail", listing="absent LABEL=d\n"),
    ),
    "gate-failed": (gate("gate-failed", "failed"), "measured 4, with a limit of 8", SOUND),
    "gate-not-measured": (gate("gate-not-measured", "not_measured"), "dla", gate("gate-failed", "failed")),
    "gpu-code-cannot-run": (library(cubins=[80, 86]), "loaded by app.service", SLOW),
    "gpu-code-jit": (SLOW, "compute_87", library(cubins=[87], ptx=72)),
    "gpu-code-unknown": (library(cubins=[80]) | CUDA_13, "sm_80", library(cubins=[80])),
    "image-build-flag": (bsp(image_build_flag=True), "/etc/fstab", SOUND),
    "kernel-not-installed": (bsp(has_kernel_modules=False), "/lib/modules/5.10.120-tegra", SOUND),
    "kernel-older": (bsp(kernel_built=date(2023, 3, 19)), "2023-03-19", bsp(kernel_built=date(2023, 7, 25))),
    "known-fault": (jetson(l4t="32.7.4", soc="tegra194"), "87 ms", jetson(l4t="32.7.4", soc="tegra210")),
    "low-disk": ({topics.disks: [Disk("/var", 60000, 1023)]}, "/var is nearly full", SOUND),
    "low-emc-boot": (jetson(l4t="39.2.0") | LOW_MODE, "6236259", jetson(l4t="39.2.0")),
    "mixed-bsp": (
        packages("cuda", version=NEW),
        "nvidia-l4t-cuda 35.5.0",
        packages("cuda", version=NEW) | {topics.declared: {"jetson_packages": {"nvidia-l4t-cuda": "35.5.0"}}},
    ),
    "needs-root": (
        {topics.clocks: OnlyRoot("the clocks")},
        "clocks-not-locked",
        {topics.clocks: Unread("x")},
    ),
    "no-gates": ({topics.gates: []}, "no inference", SOUND),
    "not-a-jetson": (noted("not-a-jetson", "it"), "compatible", SOUND),
    "not-as-declared": (
        task(status="drifted", fixable=True, before={"mode": "15W"}, after={"mode": "MAXN"}),
        "mode: 15W -> MAXN",
        task(status="not_checkable"),
    ),
    "over-current": (thermal(oc1=2), "voltage", thermal(oc3=900)),
    "power-mode-limited": (
        LOW_MODE,
        "MAXN_SUPER is faster",
        {topics.mode: ModeState(SavedMode(1, "CPU"), [])},
    ),
    "power-mode-not-live": ({topics.mode: ModeState(SavedMode(2, "MAXN"), ["CORE_1 is 0"])}, "CORE_1", SOUND),
    "reboot-pending": ({topics.reboot_request: ["libc6"]}, "libc6", SOUND),
    "release-file-stale": (bsp(release_file="# R35 (release), REVISION: 3.1"), "says 35.3.1", SOUND),
    "release-outlier": (jetson(l4t="35.5.0"), "2 of 3 run 35.4.1", jetson(l4t="35.5.0", module="Xavier NX")),
    "running-hot": (thermal(90), "gpu 90 C", SOUND),
    "service-crash-loop": (unit("restarting"), "signal 6, 28 restarts", unit("failed")),
    "service-failed": (unit("failed"), "app.service has failed", unit("restarting")),
    "shared-host-key": (
        {topics.host_keys: ["SHA256:own", "SHA256:b"]},
        "a, b share",
        {topics.host_keys: ["SHA256:b"], topics.boot_id: "b"},
    ),
    "slow-board": (healthy.timed(11), "x is 11, and the median of 2 more is 9", healthy.timed(9.8)),
    "super-in-name-only": (
        {topics.clocks: replace(CLOCKS, gpus={"GPU": healthy.locked(624750000)})},
        "624.75 MHz",
        SOUND,
    ),
    "task-not-checkable": (task(status="not_checkable"), "without running", task(status="skipped")),
    "tensorrt-broken": (
        {gpu_topics.tensorrt_view: TensorrtView(import_error="no libx.so")},
        "libx.so",
        SOUND,
    ),
    "throttling": (thermal(96, ["cpufreq-cpu0"]), "cpufreq-cpu0 at 96 C", thermal(94)),
    "unpinned-bsp-moves": (upgrade("nvidia-l4t-core"), "L4T 35.4.1 to 35.5.0", SOUND),
    "unreadable-fact": ({topics.disks: Unread("df said ?")}, "low-disk", {topics.clocks: OnlyRoot("them")}),
    "unreadable-task": (task(status="not_checkable") | noted("unreadable-task", "t"), "copy", SOUND),
    "upgrade-replaces-vendor-kernel": (
        VENDOR | upgrade("nvidia-l4t-kernel-dtbs"),
        "example-carrier",
        VENDOR | upgrade("nvidia-l4t-cuda"),
    ),
    "vendor-bsp": (VENDOR, "example-carrier", SOUND),
    "waiver-expired": (
        {topics.lapsed_waivers: [Waiver(rule="low-disk", reason="new disks", expires="2026-01-31")]},
        "2026-01-31",
        SOUND,
    ),
}


def verdict_on(changes):
    """In a fleet with two healthy boards."""
    others = {name: board({topics.host_keys: [f"SHA256:{name}"], topics.boot_id: name}) for name in "bc"}
    return judge_fleet({"a": board(changes), **others})["a"]


def found(rule, changes):
    return [finding for finding in verdict_on(changes).findings if finding.rule == rule]


def test_every_rule_has_a_case():
    assert sorted(CASES) == list(all_rules())


@pytest.mark.parametrize("rule", CASES)
def test_it_fires(rule):
    fault, words, _ = CASES[rule]
    verdict = verdict_on(fault)
    (finding,) = [one for one in verdict.findings if one.rule == rule]
    assert verdict.outcomes[rule] == "fired"
    assert finding.evidence
    assert finding.remedy
    assert words in f"{finding.message} {finding.evidence} {finding.remedy}"
    assert "secret" not in str(finding)


@pytest.mark.parametrize("rule", CASES)
def test_it_passes(rule):
    assert verdict_on(CASES[rule][2]).outcomes[rule] == "passed"


def test_a_healthy_board_has_no_finding():
    assert verdict_on(SOUND).findings == []


@pytest.mark.parametrize(
    "topic", [topic for topic in healthy.HEALTHY if topic.read], ids=lambda one: one.what
)
def test_what_cannot_be_read_is_a_finding(topic):
    verdict = verdict_on({topic: Unread("it said ???")})
    assert [(one.rule, one.message) for one in verdict.findings] == [("unreadable-fact", "it said ???")]
    assert "unreadable" in verdict.outcomes.values()


def test_with_nothing_known_nothing_passes():
    verdict = judge(Readings({}))
    passed = {rule for rule, outcome in verdict.outcomes.items() if outcome != "not_applicable"}
    assert (verdict.findings, passed) == ([], {"needs-root", "unreadable-fact"})


def test_a_boot_file_that_cannot_be_read_is_not_taken_for_none():
    assert verdict_on(bsp(entry=None)).outcomes["boot-file-missing"] == "not_applicable"
    assert verdict_on(bsp(entry=None, unreadable=["denied"])).outcomes["boot-file-missing"] == "unreadable"


@pytest.mark.parametrize("gap", [{"gaps": ["it was given up"]}, {"as_root": False}])
def test_a_search_with_gaps_reports_what_it_found_and_passes_nothing(gap):
    verdict = verdict_on(census(code={"/x.so": healthy.code(ptx=72)}, **gap))
    assert (verdict.outcomes["gpu-code-jit"], verdict.outcomes["engine-damaged"]) == ("fired", "unreadable")


def test_a_rule_with_a_bug_costs_no_other(monkeypatch):
    class Buggy(Rule):
        name = "buggy"

        def judge(self, board):
            return 1 / 0

    class BuggyFleet(FleetRule):
        name = "buggy"

        def compare(self, boards):
            return 1 / 0

    class Misspelt(Rule):
        name, severity, remedy = "buggy", "warn", "None."

        def judge(self, board):
            yield self.finding("it is so", "it said so")

    for kind, words in {
        Buggy: "ZeroDivisionError",
        BuggyFleet: "ZeroDivisionError",
        Misspelt: "warn",
    }.items():
        monkeypatch.setattr(evaluate, "all_rules", lambda kind=kind: {**all_rules(), "buggy": kind()})
        verdict = verdict_on(thermal(95))
        assert [one.rule for one in verdict.findings] == ["running-hot", "unreadable-fact"]
        assert words in verdict.findings[1].message


@pytest.mark.parametrize(
    ("error", "is_root", "kind"),
    [
        (KeyError("x"), True, Unread),
        (JetprovError("x: Permission denied"), True, Unread),
        (JetprovError("x: Permission denied"), False, OnlyRoot),
    ],
)
def test_a_topic_that_raises_costs_no_other(error, is_root, kind):
    def failing(site):
        raise error
        yield

    broken = Topic("the cameras", failing)
    assert type(read(Site(None, is_root, None), [broken]).values[broken]) is kind


@pytest.mark.parametrize(
    ("source", "view"),
    [
        ("import no_such_module", "ModuleNotFoundError: No module named 'no_such_module'"),
        ("raise OSError('libnvinfer.so.7: no such file')", "OSError: libnvinfer.so.7: no such file"),
        ("raise ImportError", "ImportError:"),
    ],
)
def test_bindings_that_fail_in_any_way_are_broken_and_not_absent(tmp_path, source, view):
    def exchange(requests):
        argv = [sys.executable, *requests[0]["argv"][1:]]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)
        return [{"value": {"code": done.returncode, "stdout": done.stdout, "stderr": "", "timed_out": False}}]

    (tmp_path / "tensorrt.py").write_text(source)
    assert TensorrtViewSurvey(Reader(exchange, None), False).view() == TensorrtView(True, view)


@pytest.mark.parametrize(
    ("release", "soc", "deepstream", "case"),
    [
        ("32.4.3", "tegra194", None, "A"),
        ("32.7.4", "tegra194", None, "B"),
        ("35.4.1", "tegra234", "6.3", "C"),
        ("34.1.1", "tegra234", None, "D"),
        ("35.1.0", "tegra234", None, "E"),
    ],
)
def test_the_five_field_cases_are_known_faults(release, soc, deepstream, case):
    (finding,) = found("known-fault", jetson(l4t=release, soc=soc, deepstream=deepstream))
    assert (finding.subject, f"field case {case}" in finding.message) == (f"case-{case.lower()}", True)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (cache(unwritable="/home/app/.nv/ComputeCache/index"), "cannot write /home/app/.nv"),
        (service(environment={"CUDA_CACHE_DISABLE": "1"}), "CUDA_CACHE_DISABLE=1"),
        (service(environment={"CUDA_FORCE_PTX_JIT": "1"}), "CUDA_FORCE_PTX_JIT=1"),
        (service(environment={"CUDA_CACHE_MAXSIZE": "1G"}), "MAXSIZE=1G"),
        (service(environment={"CUDA_CACHE_MAXSIZE": "0"}), "MAXSIZE=0"),
    ],
)
def test_each_way_to_lose_the_cache(changes, words):
    (finding,) = found("cache-unusable", SLOW | changes)
    assert words in finding.message


@pytest.mark.parametrize(
    "sign",
    [
        bsp(has_kernel_modules=False),
        bsp(capsule_staged=True),
        bsp(kernel_built=date(2023, 3, 19)),
        bsp(firmware=Firmware(None, 0, "A", "B")),
        {topics.reboot_request: []},
    ],
)
def test_each_sign_of_a_pending_reboot(sign):
    assert found("reboot-pending", sign)


def test_what_is_declared_on_purpose_is_left_alone():
    free = CASES["clocks-not-locked"][0] | LOW_MODE | CASES["mixed-bsp"][0]
    variables = {
        "jetson_clocks": "no",
        "jetson_power_mode": 0,
        "jetson_packages": {"NVIDIA-l4t-cuda": "35.5"},
    }
    looped = {"a": {"mode": "15W"}, "b": {"locked_at_boot": False}}
    tasks = [
        TaskReport(name="power", module="jetson_power", after=looped),
        TaskReport(name="bsp", module="jetson_bsp", after={"nvidia-l4t-cuda": "unpinned"}),
    ]
    others = [task.model_copy(update={"module": "file"}) for task in tasks]
    assert [one.rule for one in verdict_on(free | {topics.declared: declaration([], others)}).findings] == [
        "clocks-not-locked",
        "mixed-bsp",
        "power-mode-limited",
    ]
    for declared in (declaration(variables.items(), []), declaration([], tasks)):
        assert verdict_on(free | {topics.declared: declared}).findings == []


def test_the_suite_of_the_first_release_from_apt_has_no_minor_number():
    first = {
        name: replace(one, version="32.3.1-20191209225816") for name, one in healthy.BSP.installed.items()
    }
    for suite, remedies in {"r32": [], "r32.4": ["Change it to r32."]}.items():
        on_it = bsp(installed=first, sources=[Source("https://example.com/t194", suite)])
        assert [one.remedy for one in found("apt-source-other-release", on_it)] == remedies


@pytest.mark.parametrize(
    ("rule", "gap"),
    [
        ("reboot-pending", {topics.bsp: Unread("?")}),
        ("reboot-pending", {topics.firmware: OnlyRoot("it")}),
        ("vendor-bsp", bsp(entry=None, unreadable=["denied"])),
        ("upgrade-replaces-vendor-kernel", bsp(entry=None, unreadable=["denied"])),
    ],
)
def test_no_sign_is_no_pass_while_a_place_of_signs_is_unread(rule, gap):
    assert verdict_on(gap).outcomes[rule] == "unreadable"


def test_severity_follows_the_harm():
    hopeless = {"/lib/x.so": healthy.code(cubins=[80])}
    assert found("gpu-code-cannot-run", library(cubins=[80]))[0].severity == "error"
    assert found("gpu-code-cannot-run", census(code=hopeless))[0].severity == "warning"
    assert found("low-disk", {topics.disks: [Disk("/", 60000, 63)]})[0].severity == "error"
    assert found("engine-other-tensorrt", engine(Header()))[0].severity == "info"
    assert found("unreadable-fact", {gpu_topics.tensorrt_view: TensorrtView(False)})[0].severity == "warning"


def test_the_manual_is_up_to_date_and_has_every_fault():
    page = (Path(__file__).parents[2] / "docs/rules.md").read_text()
    assert page == docs.page(), "run scripts/rules.py"
    assert all(f"`{fault.subject}`" in page for fault in FAULTS)
    assert all(vars(type(rule))["__doc__"] and rule.remedy for rule in all_rules().values())


def test_real_captures_are_judged_as_the_reports_say(samples):
    def rules_on(readings):
        return {finding.rule for finding in judge(Readings(readings)).findings}

    (show,) = samples.glob("power/clocks/show_orin_r36.4.4_super_in_name_only*")
    in_name_only = {topics.clocks: clocks.parse_show(show.read_text())}
    assert "super-in-name-only" in rules_on(in_name_only | {topics.mode: healthy.HEALTHY[topics.mode]})
    listing = (samples / "bsp/dpkg/dpkg-l-r32.7.4.txt").read_text().splitlines()
    installed = parse_installed("\n".join(line for line in listing if line.startswith("ii")))
    assert rules_on(topics.of_packages(installed)) == {"bsp-unpinned", "known-fault"}


def test_a_key_s_start_names_its_maker_as_the_whole_entry_does(samples, tmp_path):
    shutil.unpack_archive(samples / "cuda/caches.tar.gz", tmp_path)
    files = [pair for index in tmp_path.rglob("index") for pair in entry_files(index.parent).items()]
    assert files
    for name, path in files:
        entry = parse_entry(name, path.read_bytes(), check_hashes=False)
        assert ptx_maker(path.read_bytes()[28:92]) == (entry.ptx_digest and (entry.stamp, entry.sm))
    with pytest.raises(UnknownFormat):
        ptx_maker(b"\xff" * 64)


def test_df_is_read_with_spaces_in_names_and_each_mount_once():
    head = "Filesystem 1024-blocks Used Available Capacity Mounted on\n"
    rows = "/dev/mmcblk0p1 2048000 1024000 921600 53% /\n" * 2 + "my disk 4096 4096 0 100% /opt/big data\n"
    assert parse_disks(head + rows) == [Disk("/", 2000, 900), Disk("/opt/big data", 4, 0)]


@given(st.text() | st.from_regex(r"\A(\S+ [\w+/=]{0,12}( \d{1,3}){0,4}%? /?\w*\n){1,3}\Z"))
def test_the_parsers_answer_or_quote(text):
    for parse in (parse_disks, parse_fingerprints):
        try:
            assert len(parse(text)) <= len(text.splitlines())
        except UnreadableOutput:
            assert text.strip() or parse is parse_disks
