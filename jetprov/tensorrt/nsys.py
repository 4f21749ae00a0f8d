"""Nsight Systems: the flags that trace a DLA, and how much DLA work a report holds."""

import csv
import re
from collections.abc import Sequence

from jetprov.errors import UnreadableOutput

PATTERNS = ("/opt/nvidia/nsight-systems*/*/target-linux-*/nsys",)

_TRACES = ("cuda", "nvtx", "cudla", "nvmedia", "tegra-accelerators")
# The window of the GUI groups digits with spaces; the JSON export has an escaped tab.
_COUNT = re.compile(r"Number of ([\w ]+?) events collected:(?:\s|\\t)*(\d[\d \u00a0\u202f]{0,15})\.")


def newest(programs: Sequence[str]) -> str:
    return max(programs, key=lambda path: [int(number) for number in re.findall(r"\d{1,9}", path)])


def trace_flags(help_text: str) -> list[str]:
    """From `nsys profile --help`, since the values were renamed in a release that is not known."""
    traces = [value for value in _TRACES if value in _values_of("trace", help_text)]
    if not {"cudla", "nvmedia"} & set(traces):
        raise UnreadableOutput("nsys profile --help, which offers no trace of the DLA", help_text)
    offered = _values_of("accelerator-trace", help_text)
    hardware = [f"--accelerator-trace={value}" for value in _TRACES[:2:-1] if value in offered]
    return [f"--trace={','.join(traces)}", *hardware[:1]]


def _values_of(option: str, help_text: str) -> set[str]:
    section = re.search(rf"(?ms)^\s*(?:-\w, *)?--{option}=(.*?)(?=^\s*(?:-\w, *)?--[\w-]+=|\Z)", help_text)
    return set(re.findall(r"[\w-]+", section[1])) if section else set()


def event_counts(diagnostics: str) -> dict[str, int]:
    """By source, such as "NvMedia" or "other accelerators"."""
    return {source: int("".join(digits.split())) for source, digits in _COUNT.findall(diagnostics)}


def range_counts(summary: str) -> dict[str, int]:
    """How often each NVTX range ran, from the CSV of the `nvtx_sum` report."""
    lines = summary.splitlines()
    header = next((index for index, line in enumerate(lines) if ",Instances," in line), len(lines))
    try:
        counts = {row["Range"]: int(row["Instances"]) for row in csv.DictReader(lines[header:])}
    except (KeyError, TypeError, ValueError, csv.Error):
        counts = {}
    if not counts:
        raise UnreadableOutput("nsys's summary of NVTX ranges", summary)
    return counts


def dla_submissions(summary: str, diagnostics: str) -> int:
    """TensorRT submits through cuDLA from 8.5, and through NvMedia before."""
    ranges = range_counts(summary)
    through_cudla = sum(count for name, count in ranges.items() if str(name).endswith("cudlaSubmitTask"))
    return through_cudla or event_counts(diagnostics).get("NvMedia", 0)
