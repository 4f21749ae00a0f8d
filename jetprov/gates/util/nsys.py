"""What Nsight Systems sees of an engine's DLA work."""

from dataclasses import dataclass

from jetprov.errors import JetprovError
from jetprov.gates._probe_context import ProbeContext
from jetprov.gates.util.trtexec_runner import Trtexec
from jetprov.remote.reads import Glob
from jetprov.tensorrt import nsys
from jetprov.tensorrt.commands import Pace

INFERENCES = 20
_DIVIDER = "-- diagnostics --"

# A report holds the environment of the process. It is read where it is, and only counts leave the board.
_PROFILE = rf"""
nsys=$1; shift
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
trap 'exit 143' HUP INT TERM
export TMPDIR="$scratch"
"$nsys" profile --output="$scratch/probe" "$@" >"$scratch/log" 2>&1 || {{ tail -n 5 "$scratch/log"; exit 1; }}
for report in "$scratch"/probe.nsys-rep "$scratch"/probe.qdrep; do [ -e "$report" ] && break; done
for name in nvtx_sum nvtxsum; do
    "$nsys" stats -q -r $name -f csv "$report" 2>/dev/null |
        grep -e ,Instances, -e cuDLA: -e ::enqueue && break
done
echo '{_DIVIDER}'
"$nsys" export --type=json --output="$scratch/events" "$report" >/dev/null 2>&1
cat "$scratch"/events* | grep -F '"DiagnosticEvent"' | grep -o 'Number of [A-Za-z ]* events collected:[^"]*'
exit 0
"""


@dataclass(frozen=True)
class Profiled:
    program: str
    # None when nsys could not be used.
    submissions: int | None = None
    hardware_events: int | None = None
    problem: str = ""

    @property
    def sees_dla(self) -> bool:
        """A blind version still collects a few events."""
        return (self.submissions or 0) >= INFERENCES


def profile(bench: ProbeContext, trtexec: Trtexec) -> Profiled | None:
    """None where there is no nsys. The board's cannot follow a program into a container."""
    if bench.place:
        return None
    replies = [bench.board.ask(Glob(pattern)) for pattern in nsys.PATTERNS]
    programs = [path for reply in replies for path in reply.value]
    if not programs:
        return None
    program = nsys.newest(programs)
    try:
        flags = nsys.trace_flags(bench.board.get(bench.query([program, "profile", "--help"])).output)
        command = trtexec.command(Pace(iterations=INFERENCES))
        run = bench.board.get(bench.query(["sh", "-c", _PROFILE, "sh", program, *flags, *command]))
        summary, _, diagnostics = bench.keep(run, "nsys").answer("nsys").partition(_DIVIDER)
        hardware_events = nsys.event_counts(diagnostics).get("other accelerators")
        return Profiled(program, nsys.dla_submissions(summary, diagnostics), hardware_events)
    except JetprovError as error:
        return Profiled(program, problem=error.message)
