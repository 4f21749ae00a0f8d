"""The timings that trtexec reports, in each version's layout."""

import json
import math
from typing import NamedTuple

from .trtexec_log import Log
from .trtexec_options import Version

_H2D_MS, _D2H_MS, _SYNC_MS = 0.0312, 0.0041, 0.0093


class Query(NamedTuple):
    start: float
    compute: float
    enqueue: float

    @property
    def latency(self) -> float:
        return _H2D_MS + self.compute + _D2H_MS

    @property
    def end_to_end(self) -> float:
        return self.latency + _SYNC_MS


def trace(count: int, compute_ms: float, enqueue_ms: float, period_ms: float) -> list[Query]:
    """The same half a percent of jitter in every run, so that tests can compare runs."""
    jitters = (1 + 0.005 * math.sin(2.4 * n) for n in range(count))
    return [
        Query(n * period_ms, compute_ms * jitter, enqueue_ms * jitter) for n, jitter in enumerate(jitters)
    ]


def report(log: Log, warm_up: list[Query], queries: list[Query], group: int, wall_s: float) -> None:
    groups = [queries[start : start + group] for start in range(0, len(queries) - group + 1, group)]
    if log.version < (7,):
        for runs in groups:
            compute = [query.compute for query in runs]
            log.info(
                f"Average over {group} runs is {_mean(compute):g} ms (host walltime is "
                f"{_mean([query.latency for query in runs]):g} ms, 99% percentile time is {max(compute):g})."
            )
        return
    log.info(f"Warmup completed {len(warm_up)} queries over {queries[0].start:.0f} ms")
    log.info(f"Timing trace has {len(queries)} queries over {wall_s:g} s")
    if log.version >= (8,):
        log.info("", "=== Trace details ===")
    log.info(f"Trace averages of {group} runs:", *(_average_line(runs, log.version) for runs in groups))
    (_summary if log.version >= (8,) else _blocks)(log, queries, wall_s)


def _average_line(runs: list[Query], version: Version) -> str:
    whole = f"end to end {_mean([query.end_to_end for query in runs]):g} ms, " if version < (8, 4) else ""
    return (
        f"Average on {len(runs)} runs - GPU latency: {_mean([query.compute for query in runs]):g} ms - "
        f"Host latency: {_mean([query.latency for query in runs]):g} ms "
        f"({whole}enqueue {_mean([query.enqueue for query in runs]):g} ms)"
    )


def _blocks(log: Log, queries: list[Query], wall_s: float) -> None:
    latency, enqueue, compute = zip(*((q.latency, q.enqueue, q.compute) for q in queries), strict=True)
    log.info("Host Latency")
    for name, value in _statistics(list(latency)).items():
        log.info(f"{name}: {value:g} ms (end to end {value + _SYNC_MS:g} ms)")
    slow = _percentile(list(latency), 99)
    log.info(f"percentile: {slow:g} ms at 99% (end to end {slow + _SYNC_MS:g} ms at 99%)")
    log.info(f"throughput: {len(queries) / wall_s:g} qps", f"walltime: {wall_s:g} s", "Enqueue Time")
    log.info(
        *(f"{name}: {value:g} ms" for name, value in _statistics(list(enqueue)).items() if name != "mean")
    )
    log.info("GPU Compute", *(f"{name}: {value:g} ms" for name, value in _statistics(list(compute)).items()))
    log.info(f"percentile: {_percentile(list(compute), 99):g} ms at 99%")
    log.info(f"total compute time: {sum(compute) / 1000:g} s")


def _summary(log: Log, queries: list[Query], wall_s: float) -> None:
    rows = {
        "Latency": [query.latency for query in queries],
        "End-to-End Host Latency": [query.end_to_end for query in queries],
        "Enqueue Time": [query.enqueue for query in queries],
        "H2D Latency": [_H2D_MS],
        "GPU Compute Time": [query.compute for query in queries],
        "D2H Latency": [_D2H_MS],
    }
    if log.version >= (8, 4):
        del rows["End-to-End Host Latency"]
    percents = (90, 95, 99) if log.version >= (8, 5) else (99,)
    log.info("", "=== Performance summary ===", f"Throughput: {len(queries) / wall_s:g} qps")
    for row, times in rows.items():
        figures = _statistics(times) | {f"percentile({p}%)": _percentile(times, p) for p in percents}
        log.info(f"{row}: " + ", ".join(f"{name} = {value:g} ms" for name, value in figures.items()))
    log.info(f"Total Host Walltime: {wall_s:g} s")
    log.info(f"Total GPU Compute Time: {sum(rows['GPU Compute Time']) / 1000:g} s")
    log.info("Explanations of the performance metrics are printed in the verbose logs.")
    log.verbose("", "=== Explanations of the performance metrics ===")
    log.verbose(*(f"{row}: one of the times of a query, in words." for row in rows))
    log.info("")


def exported_times(queries: list[Query], version: Version) -> str:
    return "[\n  " + "\n, ".join(json.dumps(_record(query, version)) for query in queries) + "\n]\n"


def _record(query: Query, version: Version) -> dict[str, float]:
    copy_in, copy_out = ("H2d", "D2h") if version >= (8,) else ("In", "Out")
    spans = {"Enq": (query.start, query.enqueue), copy_in: (query.start, _H2D_MS)}
    spans["Compute"] = (query.start + _H2D_MS, query.compute)
    spans[copy_out] = (query.start + _H2D_MS + query.compute, _D2H_MS)
    record: dict[str, float] = {}
    for name, (start, length) in spans.items():
        record |= {f"start{name}Ms": start, f"end{name}Ms": start + length}
    record |= {f"{name.lower()}Ms": length for name, (_, length) in spans.items() if name != "Enq"}
    record["latencyMs"] = query.latency
    if version < (8, 4):
        record["endToEndMs"] = query.end_to_end
    return {key: float(f"{value:g}") for key, value in record.items()}


def _statistics(times: list[float]) -> dict[str, float]:
    return {"min": min(times), "max": max(times), "mean": _mean(times), "median": _percentile(times, 50)}


def _mean(times: list[float]) -> float:
    return sum(times) / len(times)


def _percentile(times: list[float], percent: int) -> float:
    return sorted(times)[len(times) * percent // 100]
