"""`async` with `poll: 0`: a command that is started, and left to run on the board."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace

from jetprov.modules.contract import AnyModule, Change, Module, Situation
from jetprov.parsing.arguments import Arguments
from jetprov.remote.hide_secrets import discreet
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Outcome
from jetprov.remote.steps import Run

# In the home of the user that it runs as: a folder for each job, with `stdout`, `stderr` and at last `rc`.
JOBS = "~/.local/state/jetprov/jobs-1"
# The job of a task that was done before the play went on.
NO_JOB = "none"

_START = f"""\
(umask 077 && mkdir -p {JOBS}/"$1" && cat > {JOBS}/"$1"/stdin) || exit
setsid sh -c '
  _job=$1 _seconds=$2; shift 2
  timeout -k 5 "$_seconds" "$@" < "$_job/stdin" > "$_job/stdout" 2> "$_job/stderr"
  echo $? > "$_job/rc.new"; rm "$_job/stdin"; mv "$_job/rc.new" "$_job/rc"
' sh {JOBS}/"$@" < /dev/null > /dev/null 2>&1 &
"""


class InBackground(Module[Arguments, object]):
    """Stands in for a module whose change is one program."""

    def __init__(self, module: AnyModule, seconds: float) -> None:
        self.arguments = module.arguments
        self.fingerprint = module.fingerprint
        self.artifacts = module.artifacts
        self._module = module
        self._seconds = seconds
        self.job = secrets.token_hex(8)

    def observe(self, board: Reader, situation: Situation) -> object:
        return self._module.observe(board, situation)

    def diff(self, state: object, situation: Situation) -> Change:
        change = self._module.diff(state, situation)
        match change.steps:
            case [Run() as run]:
                hidden = discreet(run.request())
                run = replace(run, argv=hidden["argv"], environment=hidden["environment"])
                argv = ["sh", "-c", _START, "sh", self.job, f"{self._seconds:g}", *run.argv]
                start = replace(run, argv=argv, check=True, label="starting the job")
                return replace(change, steps=[start], may_only_ask=False)
        return change

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        return {"ansible_job_id": self.job, "finished": False}
