from collections.abc import Iterator, Mapping

from jetprov.explain.contract import Explanation, Kind, counted, lines_with
from jetprov.findings import Finding
from jetprov.tensorrt import nsys

_HARDWARE = "other accelerators"
# The one known case had a thousand events of the hardware for each submission that was traced.
_BLIND_RATIO = 20


class Nsys(Kind):
    name = "nsys"
    title = "diagnostics or an NVTX summary of Nsight Systems"
    sign = (
        r'Number of [\w ]{1,40} events collected|"DiagnosticEvent"'
        r"|injection (?:library )?initialized successfully"
        r"|^Time \(%\),.{0,200},Instances,.{0,200},Range$"
    )
    companions = r"^(?:Information|Warning)\s+(?:Daemon|Injection|Analysis)|^Camrtc log-level|^Profiling has"
    first_line = r"Information\s+Daemon\s+-00:00|Time \(%\),"

    def explain(self, text: str, command: str) -> Explanation:
        if text.startswith("Time (%),"):
            return _of_ranges(nsys.range_counts("\n".join(row for row in text.split("\n") if "," in row)))
        events = nsys.event_counts(text)
        listed = ", ".join(f"{count} of {source}" for source, count in events.items())
        shows = [f"Events collected: {listed}." if events else "It ends before the counts of events."]
        return Explanation({"events": events}, shows, list(_of_events(events, text)))


def _of_events(events: Mapping[str, int], text: str) -> Iterator[Finding]:
    hardware, submitted = events.get(_HARDWARE), events.get("NvMedia", 0)
    if hardware and 0 < submitted * _BLIND_RATIO < hardware:
        yield Finding(
            "profiler-blind",
            "warning",
            f"the accelerators did work ({hardware} events), yet nsys traced "
            f"{counted(submitted, 'NvMedia call')}: "
            "the profiler is blind, and the DLA need not be idle",
            "JetPack 5.0.2 with nsys 2022.3.3 does this on an Orin (field case E). --use-agent-api=false "
            "helped "
            "only in part. A dla_active gate watches the core itself, and lists the layers that run on the "
            "GPU.",
            evidence=lines_with(f"Number of (NvMedia|{_HARDWARE})", text),
        )
    elif events and not hardware:
        yield Finding(
            "no-accelerator-events",
            "info",
            "there are no events of the accelerators, so this does not show whether the DLA ran",
            "Add --accelerator-trace, with the value that 'nsys profile --help' offers. From TensorRT 8.5, "
            "submissions are in 'nsys stats -r nvtx_sum -f csv', and no NvMedia events is normal.",
        )


def _of_ranges(ranges: Mapping[str, int]) -> Explanation:
    def total(end: str) -> int:
        return sum(count for name, count in ranges.items() if str(name).endswith(end))

    submissions, inferences = total("cudlaSubmitTask"), total("ExecutionContext::enqueue")
    loadables = total("cudlaModuleLoadFromMemory")
    values = {
        "ranges": len(ranges),
        "inferences": inferences,
        "dla_submissions": submissions,
        "dla_loadables": loadables,
    }
    shows = (
        f"{counted(submissions, 'submission')} to the DLA, of {counted(loadables, 'loadable')}, in "
        f"{counted(inferences, 'inference')}."
    )
    explanation = Explanation(values, [shows])
    if submissions < max(inferences, 1):
        message = "not every inference was seen to go to the DLA"
        remedy = (
            "If it should: trace with --trace=cuda,nvtx,cudla,nvmedia. Before TensorRT 8.5, the count is in "
            "the diagnostics."
        )
        explanation.findings.append(
            Finding("few-dla-submissions", "warning" if submissions else "info", message, remedy)
        )
    return explanation
