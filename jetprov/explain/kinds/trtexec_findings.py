"""What is wrong in one run of trtexec, whatever its verdict says."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from jetprov.explain.contract import counted, first, lines_with
from jetprov.explain.kinds import cuda_error
from jetprov.findings import Finding
from jetprov.tensorrt import layers, releases
from jetprov.tensorrt.causes import cause_of
from jetprov.tensorrt.trtexec import Log

Values = Mapping[str, Any]

_ERROR_LINE = r"\[E\]|ERROR"
_CONTEXT_GATE = "A dla_contexts gate counts them on every board, before and after a change."
_SUCCESSORS = {
    "--workspace": "--memPoolSize=workspace:MIB",
    "--buildOnly": "--skipInference",
    "--batch": "--shapes",
    "--maxBatch": "--maxShapes",
}


def findings(text: str, flags: str, log: Log, values: Values) -> Iterator[Finding]:
    yield from list(_lost_contexts(text, log, values)) or _failure(text, log)
    yield from _placement(text, flags, values)
    yield from _speed(text, log, values)


def _lost_contexts(text: str, log: Log, values: Values) -> Iterator[Finding]:
    asked, lost = values["streams"], log.failed_allocations
    is_dla = "NvMediaDlaLoadLoadable" in text
    if log.first_failed_stream is not None:
        message = f"only {log.first_failed_stream} of {asked or 'the'} execution contexts could be made"
    elif lost and asked and lost <= asked:
        message = f"only {asked - lost} of {asked} execution contexts could be made"
    elif lost or is_dla:
        message = f"{counted(lost or 1, 'execution context')} could not be made"
    else:
        return
    if is_dla:
        message += ": the DLA core has no room for another loadable"
        remedy = (
            "TensorRT 7.1 on a Xavier holds 4 loadables a core, where TensorRT 6 held 8 (field case A). "
            f"Use fewer contexts, or both cores. {_CONTEXT_GATE}"
        )
    elif values["dla_core"] is not None and values["tensorrt"]:
        note = releases.dla_note(releases.release_of(values["tensorrt"]))
        remedy = f"DLA slots or memory ran out: {note}, for all processes together. {_CONTEXT_GATE}"
    else:
        remedy = "Memory ran out, or the DLA's slots if the engine uses it. Use fewer contexts."
    evidence = lines_with("NvMediaDlaLoadLoadable|FAILED_ALLOCATION|create execution context", text)
    yield Finding("contexts-lost", "error", message, remedy, evidence=evidence)
    if lost and log.verdict != "FAILED" and (log.verdict or log.has_timings):
        message = "trtexec went on without them: up to TensorRT 8.0 it runs every stream on the first context"
        yield Finding(
            "false-pass", "warning", message, "Trust neither the verdict nor the timings of this run."
        )


def _failure(text: str, log: Log) -> Iterator[Finding]:
    # A build that passes may log tactics that it skipped for want of memory.
    errors = "\n".join(
        line for line in text.split("\n") if re.search(_ERROR_LINE, line) and "Skipping tactic" not in line
    )
    evidence = lines_with(_ERROR_LINE, errors)
    cause = cause_of(text if log.verdict == "FAILED" else errors)
    of_cuda = list(cuda_error.findings(errors))
    if cause and cause.kind == "unknown_flag":
        yield _unknown_flags(text, evidence)
    elif cause:
        remedy = cause.remedy
        if cause.kind == "no_dla":
            remedy += (
                " Nano, Orin Nano and Thor have no DLA; on JetPack 7.2, TensorRT 10.16 sees none although "
                "the driver has them; and a container may lack the devices."
            )
        yield Finding(cause.kind.replace("_", "-"), "error", cause.text, remedy, evidence=evidence)
    elif of_cuda:
        yield from of_cuda
    elif "RegionType::kNVM" in errors:
        message = "the builder failed an assertion about DLA memory, as others have seen with TensorRT 7.1.3"
        yield Finding(
            "dla-build-fault",
            "error",
            message,
            "Build it for the GPU, or try a later TensorRT.",
            evidence=evidence,
        )
    elif errors:
        remedy = "The first error is usually the cause, and the rest follow from it."
        yield Finding(
            "tensorrt-error",
            "error",
            "TensorRT logged errors that jetprov does not know",
            remedy,
            evidence=evidence,
        )
    elif log.verdict == "FAILED":
        remedy = "Errors go to standard error. Run it again with 2>&1, and explain that."
        yield Finding(
            "failed-without-reason", "error", "trtexec failed, and this text does not say why", remedy
        )
    elif not log.verdict and "&&&& RUNNING" in text:
        message = "the run has no verdict: it crashed, was killed, or the text is cut short"
        yield Finding("no-verdict", "warning", message, "Look in 'dmesg' for the out-of-memory killer.")
    if log.verdict == "PASSED" and "Engine deserialization failed" in errors:
        message = "trtexec says PASSED, although the engine did not load"
        yield Finding(
            "false-pass", "warning", message, "To test an engine, leave out --skipInference and --buildOnly."
        )


def _unknown_flags(text: str, evidence: str) -> Finding:
    flags = list(dict.fromkeys(re.findall(r"Unknown option: ([^\s=]+)", text)))
    steps = [
        f"write {_SUCCESSORS[flag]} for {flag}" if flag in _SUCCESSORS else f"leave out {flag}"
        for flag in flags
    ]
    remedy = f"Flags change between TensorRT's releases: {'; '.join(steps)}."
    return Finding(
        "unknown-flag", "error", f"this trtexec has no {', '.join(flags)}", remedy, evidence=evidence
    )


def _placement(text: str, flags: str, values: Values) -> Iterator[Finding]:
    if over := layers.over_subgraph_limit(text):
        limit = first(r"supports only (\d+) subgraphs", text)
        message = (
            f"the DLA takes only {limit} subgraphs a core, so these run on the GPU: {layers.named(over)}"
        )
        remedy = (
            "Each layer that the DLA cannot run cuts the model in two. Replace those, for fewer subgraphs."
        )
        yield Finding(
            "dla-subgraph-limit", "warning", message, remedy, evidence=lines_with("subgraphs per", text, 1)
        )
    on_gpu = values["gpu_layers"] or re.findall(r"Layer '(.{1,200}?)' \(\w+\): Unsupported on DLA", text)
    if on_gpu and (values["dla_loadables"] or values["dla_core"] is not None or "Unsupported on DLA" in text):
        message = f"{counted(len(on_gpu), 'layer')} fell back to the GPU: {layers.named(tuple(on_gpu))}"
        remedy = (
            "Replace the layers that the DLA cannot run. A dla_active gate with max_gpu_layers keeps it so."
        )
        if any("InstanceNormalization" in name for name in on_gpu):
            remedy = (
                "A GroupNorm is exported as InstanceNormalization; BatchNorm runs on the DLA (field case "
                f"E). {remedy}"
            )
        yield Finding("gpu-fallback", "warning", message, remedy)
    elif "--loadEngine" in flags and values["verdict"] == "PASSED" and values["device"] in ("Orin", "Xavier"):
        message = "the log of a loaded engine does not show whether the DLA ran"
        yield Finding(
            "dla-not-shown", "info", message, "A dla_active gate watches the core while the engine runs."
        )


def _speed(text: str, log: Log, values: Values) -> Iterator[Finding]:
    if variance := first(
        r"compute time is unstable, with coefficient of variance = (\d{1,9}(?:\.\d)?)", text
    ):
        remedy = "Compare medians. Lock the clocks (jetson_clocks: true), and stop other work on the GPU."
        yield Finding("timings-unstable", "info", f"the compute time varies by {variance}%", remedy)
    if log.is_tensorrt_6 and values["streams"] != 1:
        message = (
            "TensorRT 6's trtexec makes one context, whatever --streams says, so this shows no context limit"
        )
        yield Finding("one-context", "info", message, _CONTEXT_GATE)
    enqueue, compute = values["enqueue_ms"], values["compute_ms"]
    if enqueue and compute and enqueue > 0.8 * compute:
        message = (
            f"an enqueue takes {enqueue:.4g} ms and the work {compute:.4g} ms, so the CPU may set the pace"
        )
        remedy = "Check the power mode and the clocks, and try --useCudaGraph."
        if values["tensorrt"] == "8.2.1" and values["device"] in (None, "Xavier"):
            remedy += (
                " On an AGX Xavier, L4T 32.7.4 took the enqueue from 9 to 21 ms (field case B): see which "
                "L4T this is."
            )
        yield Finding("enqueue-bound", "info", message, remedy)
