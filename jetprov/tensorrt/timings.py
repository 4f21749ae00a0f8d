"""The timings in trtexec's log, which has three layouts, and in the file of `--exportTimes`."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from jetprov.errors import UnreadableOutput

_N = r"(\d{1,12}(?:\.\d+)?(?:e[-+]?\d{1,2})?)"
# Names are anchored: "Latency" ends three others, and --verbose repeats them all after [V].
_ROW = r"\[I\] {}: min = .*?"
_BLOCK = r"\[I\] {} *\r?\n(?:.*\[I\] (?:min|max|mean|median): .*\n)*?.*\[I\] "
_LAYOUTS = (
    {
        "median_ms": _ROW.format("Latency") + f"median = {_N} ms",
        "p99_ms": _ROW.format("Latency") + rf"percentile\(99%\) = {_N} ms",
        "compute_ms": _ROW.format("GPU Compute Time") + f"median = {_N} ms",
        "enqueue_ms": _ROW.format("Enqueue Time") + f"median = {_N} ms",
        "qps": rf"\[I\] Throughput: {_N} qps",
    },
    {
        "median_ms": _BLOCK.format("Host [Ll]atency") + f"median: {_N} ms",
        "p99_ms": _BLOCK.format("Host [Ll]atency") + f"percentile: {_N} ms at 99%",
        "compute_ms": _BLOCK.format("GPU Compute") + f"median: {_N} ms",
        "enqueue_ms": _BLOCK.format("Enqueue Time") + f"median: {_N} ms",
        "qps": rf"\[I\] throughput: {_N} qps",
    },
)
_TENSORRT_6 = re.compile(
    rf"Average over \d+ runs is {_N} ms \(host walltime is {_N} ms, 99% percentile time is {_N}\)"
)
_AVERAGE = re.compile(
    rf"Average on \d+ runs - GPU latency: {_N} ms - Host latency: {_N} ms \((?:.*enqueue {_N} ms)?"
)


@dataclass(frozen=True)
class Timings:
    """Latency is the host's: copies in and out included. Compute time covers the DLA too."""

    median_ms: float
    p99_ms: float
    compute_ms: float
    qps: float
    # Before TensorRT 7.1 there is none.
    enqueue_ms: float | None = None


@dataclass(frozen=True)
class Average:
    compute_ms: float
    host_ms: float
    enqueue_ms: float | None = None


def parse_timings(output: str, warm_up_lines: int = 0) -> Timings:
    """`warm_up_lines` is for TensorRT 6, whose figures must be worked out from its lines of averages."""
    for layout in _LAYOUTS:
        found = {name: re.search(pattern, output) for name, pattern in layout.items()}
        figures = {name: float(match[1]) for name, match in found.items() if match}
        if figures.keys() >= layout.keys() - {"enqueue_ms"} and figures["median_ms"] > 0:
            return Timings(**figures)
    rows = [tuple(map(float, row)) for row in _TENSORRT_6.findall(output)][warm_up_lines:]
    if not rows or not all(host for _, host, _ in rows):
        raise UnreadableOutput("trtexec's timings", output)
    compute, host, slowest = zip(*rows, strict=True)
    p99 = max(_p99(host), _p99(slowest))
    return Timings(statistics.median(host), p99, statistics.median(compute), 1000 / statistics.mean(host))


def parse_averages(output: str) -> list[Average]:
    """The running averages, which are often all that an excerpt of a log has."""
    old = [Average(float(compute), float(host)) for compute, host, _ in _TENSORRT_6.findall(output)]
    return old or [Average(*map(float, filter(None, row))) for row in _AVERAGE.findall(output)]


def timed_seconds(output: str) -> float:
    """How long inference went on, warm-up aside."""
    if trace := re.search(rf"Timing trace has \d+ queries over {_N} s", output):
        return float(trace[1])
    counts = re.findall(rf"Average over (\d{{1,9}}) runs is {_N} ms", output)
    if not counts:
        raise UnreadableOutput("how long trtexec ran", output)
    return sum(int(count) * float(each) for count, each in counts) / 1000


class _Record(BaseModel):
    start: FiniteFloat = Field(alias="startComputeMs")
    end: FiniteFloat = Field(alias="endComputeMs")
    compute: FiniteFloat = Field(alias="computeMs")
    latency: FiniteFloat = Field(alias="latencyMs")
    enqueue_start: FiniteFloat | None = Field(None, alias="startEnqMs")
    enqueue_end: FiniteFloat = Field(0, alias="endEnqMs")


def parse_exported_times(text: str, warm_up_ms: float = 0) -> Timings:
    """Up to TensorRT 8.4 the file includes the warm-up."""
    try:
        records = [one for one in TypeAdapter(list[_Record]).validate_json(text) if one.start >= warm_up_ms]
    except ValidationError:
        records = []
    if not records or records[-1].end <= records[0].start:
        raise UnreadableOutput("trtexec's exported times", text)
    latencies = [one.latency for one in records]
    enqueues = [one.enqueue_end - one.enqueue_start for one in records if one.enqueue_start is not None]
    return Timings(
        statistics.median(latencies),
        _p99(latencies),
        statistics.median(one.compute for one in records),
        1000 * len(records) / (records[-1].end - records[0].start),
        statistics.median(enqueues) if enqueues else None,
    )


def _p99(times: Sequence[float]) -> float:
    return sorted(times)[math.ceil(len(times) * 0.99) - 1]
