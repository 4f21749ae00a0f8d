"""`jit`: which library compiles at start-up, and what that costs."""

from collections.abc import Iterator

from jetprov.cuda.attribution import describe
from jetprov.cuda.targets import Target
from jetprov.engine.fleet.read_only import Visit
from jetprov.errors import JetprovError
from jetprov.facts.gpu_code import Compilation, examine
from jetprov.facts.workloads import ESCAPED, IF_ESCAPED, Trial, Workload
from jetprov.findings import Finding

_OR_CACHE = "Or ship a warm cache: 'jetprov cache capture' takes the same command."


def find_jit(visit: Visit, workload: Workload) -> None:
    board, report = visit.reader, visit.report
    driver = workload.driver(board)
    report.driver = driver.model_dump()
    with workload.trial(board, "empty") as cold:
        failure, found = workload.failure(cold), examine(board, workload, cold)
        report.cold_seconds = None if failure else round(cold.seconds, 3)
        if cold.written and not failure:
            with workload.trial(board, cold.cache) as warm:
                if not workload.failure(warm):
                    report.warm_seconds = round(warm.seconds, 3)
                    report.seconds_lost = round(max(cold.seconds - warm.seconds, 0), 3)
    judgements = found.judgements(driver.target)
    report.entries = [describe(entry, found.owners) for entry in found.entries]
    report.files = {path: judged.as_dict() for path, judged in judgements.items()}
    report.findings += _findings(found, cold, driver.target)
    for path, judged in judgements.items():
        for finding in judged.findings(path):
            # Verdicts say what could compile, and count where entries cannot say what did.
            if finding.severity == "error" or (found.unparsed and finding.rule == "gpu-code-jit"):
                report.findings.append(finding)
    if failure:
        hint = "If it is meant to keep running, give --ready." if cold.ending == "timed_out" else ""
        raise JetprovError(failure, hint)


def _findings(found: Compilation, cold: Trial, target: Target) -> Iterator[Finding]:
    for library, entries in found.by_library.items():
        kernels = sum(len(entry.kernels) for entry in entries)
        message = f"{library} compiles {kernels} kernel{'s' * (kernels != 1)} at start-up"
        yield Finding("jit", "warning", message, f"{target.build_settings}\n{_OR_CACHE}")
    if orphans := [entry.name for entry in found.entries if not found.owners.get(entry.ptx_digest or "")]:
        message = f"no loaded library holds the code of {', '.join(orphans)}: it was generated at run time"
        yield Finding("jit-generated", "warning", message, _OR_CACHE.replace("Or ship", "Ship"))
    if found.unparsed:
        message = f"{found.unparsed[0]}, so the loaded libraries' verdicts stand in for the entries"
        yield Finding("cache-format-unknown", "warning", message)
    for reason in found.unreadable:
        yield Finding("library-unreadable", "warning", reason)
    if not cold.used_cuda:
        remedy = "Give a command that uses the GPU itself, and not through another service or a container."
        yield Finding("no-cuda", "warning", "the workload never loaded the CUDA driver", remedy)
    elif not cold.written and cold.escaped:
        yield Finding("jit-uncached", "warning", ESCAPED, IF_ESCAPED)
    elif not cold.written and any("libnvidia-ptxjitcompiler" in path for path in cold.loaded):
        suspects = ", ".join(found.suspects(target)) or "none"
        message = f"the JIT compiler was loaded, yet nothing was cached. Libraries with only PTX: {suspects}"
        yield Finding(
            "jit-uncached", "warning", message, "Keep the command from setting CUDA_CACHE_* itself."
        )
