from collections.abc import Iterator
from dataclasses import dataclass

from jetprov.findings import Finding, Severity
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


@dataclass(frozen=True)
class Fault:
    subject: str
    releases: tuple[str, ...]
    soc: str
    severity: Severity
    symptom: str
    remedy: str
    with_deepstream: bool = False


FAULTS = (
    Fault(
        "case-a",
        ("32.4.2", "32.4.3", "32.4.4", "32.5.0", "32.5.1", "32.5.2"),
        "tegra194",
        "warning",
        "with TensorRT 7.1, a Xavier's DLA core holds 4 contexts where TensorRT 6 held 8 (field case A)",
        "Prove the number that you need with a dla_contexts gate: trtexec says PASSED all the same.",
    ),
    Fault(
        "case-b",
        ("32.7.4",),
        "tegra194",
        "warning",
        "on an AGX Xavier, a profile switch took 87 ms and an enqueue 21 ms, against 0 and 9 ms on 32.7.2 "
        "(field case B)",
        "Measure your engine with a profile_switch gate, and keep boards that are on 32.7.2 pinned.",
    ),
    Fault(
        "case-c",
        ("35.4.1",),
        "tegra234",
        "info",
        "on an Orin, a DeepStream plugin compiled for minutes at its first start (field case C)",
        "'jetprov jit' names the library. Ship a warm cache with jetson_compute_cache.",
        with_deepstream=True,
    ),
    Fault(
        "case-d",
        ("34.1.0", "34.1.1"),
        "tegra234",
        "info",
        "on an Orin, a library without sm_87 code gave a false out-of-memory error and a very slow first "
        "cudaMalloc (field case D)",
        "Check your libraries with 'jetprov inspect FILE --target sm_87'.",
    ),
    Fault(
        "case-e",
        ("35.1.0",),
        "tegra234",
        "info",
        "on an Orin, Nsight Systems shows no DLA work even while the DLA runs (field case E)",
        "A dla_active gate tells an idle DLA from a blind profiler.",
    ),
    Fault(
        "large-allocations",
        ("36.4.7",),
        "tegra234",
        "warning",
        "on an Orin, large CUDA allocations fail with NvMap error 12",
        "It is fixed in L4T 36.5, and 36.4.4 did not have it.",
    ),
    Fault(
        "camera-stack",
        ("36.5.0",),
        "tegra234",
        "info",
        "a carrier's vendor found a regression in the camera libraries",
        "Test your cameras. That vendor holds the camera packages at 36.4.4.",
    ),
)


class KnownFault(Rule):
    """Others have reported a fault of this release, on this SoC.

    It is a report, not a measurement of your board: a gate tells whether it touches you.

    | Subject | L4T | Fault | Severity |
    |---|---|---|---|
    | `case-a` | 32.4.2 to 32.5.2, Xavier | 4 DLA contexts a core in place of 8 | warning |
    | `case-b` | 32.7.4, Xavier | slow profile switch and enqueue | warning |
    | `case-c` | 35.4.1, Orin with DeepStream | minutes of compiling at first start | info |
    | `case-d` | 34.1.x, Orin | false out-of-memory without sm_87 code | info |
    | `case-e` | 35.1.0, Orin | Nsight Systems misses DLA work | info |
    | `large-allocations` | 36.4.7, Orin | large CUDA allocations fail | warning |
    | `camera-stack` | 36.5.0, Orin | a regression in the camera libraries | info |

    The first five are the [field cases](field-cases.md).
    """

    name = "known-fault"
    severity = "warning"
    remedy = "Add the gate that the finding names, and waive the finding once that passes."
    needs = (topics.l4t, topics.soc, topics.jetson)

    def judge(self, board: Readings) -> Iterator[Finding]:
        release, soc, jetson = board[topics.l4t], board.get(topics.soc), board.get(topics.jetson)
        for fault in FAULTS:
            spared = fault.with_deepstream and not (jetson and jetson.deepstream)
            if release in fault.releases and soc in (None, fault.soc) and not spared:
                yield self.finding(
                    f"L4T {release} has a known fault: {fault.symptom}",
                    f"L4T {release}" + (f" on {soc}" if soc else ""),
                    subject=fault.subject,
                    severity=fault.severity,
                    remedy=fault.remedy,
                )
