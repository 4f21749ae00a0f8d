"""trtexec's log, and what TensorRT logs in other programs."""

import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from jetprov.errors import UnreadableOutput
from jetprov.explain.contract import Explanation, Kind, Line, counted, first
from jetprov.explain.kinds import trtexec_findings
from jetprov.findings import Finding
from jetprov.tensorrt import layers, timings, trtexec

_LARGE_CHANGE = 0.1
_FIGURES = {"median_ms": "latency", "compute_ms": "compute", "enqueue_ms": "enqueue"}


class Trtexec(Kind):
    name = "trtexec"
    title = "a log of trtexec or TensorRT"
    sign = (
        r"&&&& [A-Z]+ TensorRT\.trtexec|\[TRT\]|\[TensorRT\] [A-Z]|^\[\d\d/\d\d/\d{4}-[\d:]{8}\] \[[IWEV]\]"
        r"|^\[E\] (?:Error\[\d+\]|.{0,80}(?:[Ee]ngine|DLA|Unknown option|set ?up failed|execution context))"
        r"|^\[I\] (?:Throughput|Latency|GPU Compute Time):"
        r"|Average (?:on|over) \d+ runs|NvMediaDlaLoadLoadable"
    )
    companions = r"^\[[IWEV]\]|^NvMapMem|^NVMEDIA_DLA|^FAILED_ALLOCATION"

    def runs(self, lines: Sequence[Line]) -> Iterator[Sequence[Line]]:
        """Excerpts have no banner, so a run also ends at its verdict, or where TensorRT 6's averages do."""
        start, has_verdict, is_old = 0, False, False
        for at, (_, text) in enumerate(lines):
            is_old_average = "Average over" in text
            is_result = re.search(
                r"&&&& |\[E\]|Average o|Performance summary|\[I\] Throughput|^NvMapMem", text
            )
            ended = has_verdict or (is_old and not is_old_average and "&&&& " not in text)
            if at > start and (
                "&&&& RUNNING" in text or (is_result and ended and not _is_late(text, has_verdict))
            ):
                yield lines[start:at]
                start, has_verdict, is_old = at, False, False
            has_verdict |= "&&&& PASSED" in text or "&&&& FAILED" in text
            is_old |= is_old_average
        yield lines[start:]

    def explain(self, text: str, command: str) -> Explanation:
        log = trtexec.parse_log(text)
        flags = first(r"&&&& \w+ TensorRT\.trtexec.{0,40}? # (.*)", text) or command
        placed = layers.parse_build_log(text)
        values: dict[str, Any] = {
            "verdict": log.verdict,
            "tensorrt": log.version or first(r"TensorRT version: (\d{1,3}\.\d{1,3}\.\d{1,3})", text),
            "device": first(r"Selected Device: (.+)", text),
            "model": first(r"--(?:loadEngine|onnx|deploy|uff)=(\S+)", flags),
            "dla_core": _number(r"--useDLACore[= ](\d{1,3})\b", flags),
            "streams": _number(r"--(?:streams|infStreams)[= ](\d{1,6})\b", flags),
            "failed_contexts": log.failed_allocations,
            "dla_loadables": placed.loadables if placed else None,
            "gpu_layers": list(placed.on_gpu) if placed else None,
            "errors": list(dict.fromkeys(log.errors)),
            **_timings(text),
        }
        if re.search(r"(?:^| )(?:--help|-h)(?: |$)", flags) and not log.errors:
            version = f" of TensorRT {values['tensorrt']}" if values["tensorrt"] else ""
            return Explanation(values, [f"This is trtexec's help{version}, and no run."])
        findings = list(trtexec_findings.findings(text, flags, log, values))
        return Explanation(values, list(_shows(values, log)), findings)


def comparisons(runs: Sequence[Mapping[str, Any]]) -> Iterator[Finding]:
    """The first run with timings against the last, where they may be of one model."""
    timed = [run for run in runs if run.get("median_ms")]
    if len(timed) < 2 or len({run["model"] for run in timed} - {None}) > 1:
        return
    before, after = timed[0], timed[-1]
    moved = [
        f"{label} from {before[key]:.4g} to {after[key]:.4g} ms ({after[key] / before[key] - 1:+.0%})"
        for key, label in _FIGURES.items()
        if before[key] and after[key] and abs(after[key] / before[key] - 1) > _LARGE_CHANGE
    ]
    if moved:
        yield Finding(
            "runs-differ",
            "info",
            f"from the first run to the last: {', '.join(moved)}",
            "If the runs are alike, compare L4T, power mode and clocks: 'jetprov diff' does. "
            "A latency gate with max_regression stops such a change at the first board.",
        )


def timing_sentence(values: Mapping[str, Any]) -> str:
    labels = {**_FIGURES, "p99_ms": "99th percentile"}
    figures = [
        f"{label} {values[key]:.4g} ms" for key, label in labels.items() if values.get(key) is not None
    ]
    speed = f"; {values['qps']:.5g} inferences a second" if values.get("qps") else ""
    return f"Median {', '.join(figures)}{speed}."


def _is_late(text: str, has_verdict: bool) -> bool:
    """Standard error may be pasted after standard output."""
    return has_verdict and "[E]" in text


def _number(pattern: str, text: str) -> int | None:
    found = first(pattern, text)
    return None if found is None else int(found)


def _timings(text: str) -> dict[str, float | None]:
    figures: dict[str, float | None] = dict.fromkeys(
        ("median_ms", "p99_ms", "compute_ms", "qps", "enqueue_ms")
    )
    try:
        return asdict(timings.parse_timings(text))
    except UnreadableOutput:
        # An excerpt may have only the running averages, or no timings at all.
        if averages := timings.parse_averages(text):
            figures["median_ms"] = statistics.median(one.host_ms for one in averages)
            figures["compute_ms"] = statistics.median(one.compute_ms for one in averages)
            enqueues = [one.enqueue_ms for one in averages if one.enqueue_ms is not None]
            figures["enqueue_ms"] = statistics.median(enqueues) if enqueues else None
    return figures


def _shows(values: Mapping[str, Any], log: trtexec.Log) -> Iterator[str]:
    version = values["tensorrt"] or ("6" if log.is_tensorrt_6 else None)
    about = [
        version and f"TensorRT {version}",
        values["device"] and f"on {values['device']}",
        values["model"] and f"with {values['model']}",
        values["dla_core"] is not None and f"for DLA core {values['dla_core']}",
    ]
    if any(about):
        sentence = " ".join(str(words) for words in about if words)
        yield f"{sentence[0].upper()}{sentence[1:]}."
    yield f"trtexec says {log.verdict}." if log.verdict else "It is not a whole run: there is no verdict."
    if values["median_ms"] is not None:
        yield timing_sentence(values)
    if values["dla_loadables"] is not None:
        on_gpu = counted(len(values["gpu_layers"]), "layer")
        yield f"{counted(values['dla_loadables'], 'loadable')} on the DLA, and {on_gpu} on the GPU."
