"""Faults that others have reported of a release, or of a package on it. A new one is a row of FAULTS."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from jetprov.findings import Finding, Severity
from jetprov.jetson.facts import JetsonFacts
from jetprov.jetson.versions import leading, ordered, satisfies

_XAVIER, _ORIN = "tegra194", "tegra234"
_DOCKER = ("docker-ce", "docker.io")
_FIELD_CASES = "docs/field-cases.md"


@dataclass(frozen=True)
class Fault:
    # Waivers name it, so it never changes.
    subject: str
    # Each may be a first part: "36" is every release of JetPack 6.
    releases: tuple[str, ...]
    soc: str | None
    severity: Severity
    symptom: str
    remedy: str
    source: str
    with_deepstream: bool = False
    # It needs one of these packages, from the first version and below the second.
    packages: tuple[str, ...] = ()
    versions: tuple[str, str | None] = ("0", None)
    # A kernel that has this module is spared.
    unless_module: str | None = None


@dataclass(frozen=True)
class Setup:
    """A board as it is, or as a change will leave it. A SoC that is not known has every SoC's faults."""

    release: str
    soc: str | None = None
    has_deepstream: bool = False
    versions: Mapping[str, str] = field(default_factory=dict)
    modules: Collection[str] = ()


FAULTS = (
    Fault(
        "case-a",
        ("32.4.2", "32.4.3", "32.4.4", "32.5"),
        _XAVIER,
        "warning",
        "with TensorRT 7.1, a Xavier's DLA core holds 4 contexts where TensorRT 6 held 8 (field case A)",
        "Prove the number that you need with a dla_contexts gate: trtexec says PASSED all the same.",
        _FIELD_CASES,
    ),
    Fault(
        "case-b",
        ("32.7.4",),
        _XAVIER,
        "warning",
        "on an AGX Xavier, a profile switch took 87 ms and an enqueue 21 ms, against 0 and 9 ms on 32.7.2 "
        "(field case B)",
        "Measure your engine with a profile_switch gate, and keep boards that are on 32.7.2 pinned.",
        _FIELD_CASES,
    ),
    Fault(
        "case-c",
        ("35.4.1",),
        _ORIN,
        "info",
        "on an Orin, a DeepStream plugin compiled for minutes at its first start (field case C)",
        "'jetprov jit' names the library. Ship a warm cache with jetson_compute_cache.",
        _FIELD_CASES,
        with_deepstream=True,
    ),
    Fault(
        "case-d",
        ("34.1",),
        _ORIN,
        "info",
        "on an Orin, a library without sm_87 code gave a false out-of-memory error and a very slow first "
        "cudaMalloc (field case D)",
        "Check your libraries with 'jetprov inspect FILE --target sm_87'.",
        _FIELD_CASES,
    ),
    Fault(
        "case-e",
        ("35.1.0",),
        _ORIN,
        "info",
        "on an Orin, Nsight Systems shows no DLA work even while the DLA runs (field case E)",
        "A dla_active gate tells an idle DLA from a blind profiler.",
        _FIELD_CASES,
    ),
    Fault(
        "uefi-variables-corrupt",
        ("35.5.0",),
        None,
        "warning",
        "after some hundreds of reboots the UEFI variables are corrupt, and the board does not boot",
        "Reboot it seldom, and move to a later firmware. 35.6.0 has only one of the three patches for it.",
        "https://github.com/OE4T/meta-tegra/pull/1734",
    ),
    Fault(
        "uefi-variables-full",
        ("35.6.0",),
        _XAVIER,
        "warning",
        "on an AGX Xavier, no UEFI variable can be written after about 355 reboots, so firmware updates stop",
        "Before that count, install a firmware that has edk2-nvidia's commit c101ba5.",
        "https://github.com/NVIDIA/edk2-nvidia/issues/114",
    ),
    Fault(
        "large-allocations",
        ("36.4.7",),
        _ORIN,
        "warning",
        "on an Orin, large CUDA allocations fail with NvMap error 12",
        "It is fixed in L4T 36.5, and 36.4.4 did not have it.",
        "https://github.com/ggml-org/llama.cpp/pull/23732",
    ),
    Fault(
        "camera-stack",
        ("36.5.0",),
        _ORIN,
        "info",
        "a carrier's vendor found a regression in the camera libraries",
        "Test your cameras. That vendor holds the camera packages at 36.4.4.",
        "https://github.com/ARK-Electronics/ark_jetson_kernel/issues/107",
    ),
    Fault(
        "new-kernel",
        ("36.5.2",),
        _ORIN,
        "info",
        "this point release brings kernel 5.15.199, so drivers built for an earlier one do not load",
        "Build your camera and carrier drivers for that kernel first.",
        "https://github.com/VC-MIPI-modules/vc_mipi_nvidia/pull/191",
    ),
    Fault(
        "dla-compiler-absent",
        ("39.2.0",),
        _ORIN,
        "info",
        "a container whose TensorRT needs libnvdla_compiler.so cannot load it: no package has that file",
        "Use an image whose TensorRT does not need it.",
        "https://github.com/Jonah-May-OSS/wyoming-whisper-trt/issues/1038",
    ),
    Fault(
        "docker-ip-set",
        ("35", "36"),
        None,
        "error",
        "Docker 28.0.0 does not start on a kernel without ip_set",
        "Go back to Docker 27.5.1, and hold it.",
        "https://github.com/moby/moby/issues/49508",
        packages=_DOCKER,
        versions=("28.0.0", "28.0.1"),
        unless_module="ip_set",
    ),
    Fault(
        "docker-iptable-raw",
        ("36",),
        None,
        "warning",
        "Docker 28.0.1 and later cannot set up a container's network on a kernel without iptable_raw",
        "Go back to Docker 27.5.1 and hold it, or build that kernel module.",
        "https://github.com/moby/moby/issues/49557",
        packages=_DOCKER,
        versions=("28.0.1", None),
        unless_module="iptable_raw",
    ),
    Fault(
        "snapd",
        ("36",),
        None,
        "warning",
        "with snapd 2.70 and later, snaps such as Chromium do not start",
        "If you use snaps, install an earlier snapd and hold it.",
        "https://github.com/jetsonhacks/jetson-orin-setup/issues/5",
        packages=("snapd",),
        versions=("2.70", None),
    ),
)
PACKAGES = sorted({name for fault in FAULTS for name in fault.packages})
MODULES = sorted({fault.unless_module for fault in FAULTS if fault.unless_module})


def _culprits(fault: Fault, setup: Setup) -> list[str]:
    first, beyond = fault.versions
    versions = {name: leading(setup.versions[name], 3) for name in fault.packages if name in setup.versions}
    return [
        f"{name} {setup.versions[name]}"
        for name, version in versions.items()
        if ordered(first) <= ordered(version) and (beyond is None or ordered(version) < ordered(beyond))
    ]


def of(setup: Setup) -> Iterator[Finding]:
    for fault in FAULTS:
        culprits = _culprits(fault, setup)
        if (
            any(satisfies(setup.release, release) for release in fault.releases)
            and (None in (setup.soc, fault.soc) or setup.soc == fault.soc)
            and (setup.has_deepstream or not fault.with_deepstream)
            and (culprits or not fault.packages)
            and fault.unless_module not in setup.modules
        ):
            board = f"L4T {setup.release}" + (f" on {setup.soc}" if setup.soc else "")
            yield Finding(
                "known-fault",
                fault.severity,
                f"L4T {setup.release} has a known fault: {fault.symptom}",
                fault.remedy,
                fault.subject,
                "\n".join([", ".join([board, *culprits]), f"source: {fault.source}"]),
            )


def ahead(jetson: JetsonFacts | None, release: str | None, installing: Mapping[str, str]) -> list[Finding]:
    """The faults that a board will gain with this release, or None for its own, and with these packages."""
    if not jetson or not jetson.l4t:
        return []
    now = Setup(jetson.l4t, jetson.soc, bool(jetson.deepstream))
    present = {one.subject for one in of(now)}
    return [
        replace(
            one,
            severity="info" if one.severity == "info" else "warning",
            message=f"after this change, {one.message}",
        )
        for one in of(replace(now, release=release or now.release, versions=installing))
        if one.subject not in present
    ]
