"""`async_status`: how a command that was left running has gone."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.modules.commands._background import JOBS, NO_JOB
from jetprov.modules.contract import Change, Module, Situation
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import ReadText, Stat
from jetprov.remote.steps import Remove


class AsyncStatusArguments(Arguments):
    jid: str = Field(pattern=r"^\w+$", description="The `ansible_job_id` that the task registered.")
    mode: Literal["status", "cleanup"] = Field("status", description="`cleanup` removes the job's output.")


class AsyncStatus(Module[AsyncStatusArguments, Mapping[str, object]]):
    """Tells whether a task with `async` and `poll: 0` has `finished`, and then gives its result."""

    name = "async_status"
    reads_ahead = False
    Arguments = AsyncStatusArguments

    def observe(self, board: Reader, situation: Situation) -> Mapping[str, object]:
        job = self.arguments.jid
        if job == NO_JOB or self.arguments.mode == "cleanup":
            return {"finished": True}
        folder = board.ask(Stat(f"{JOBS}/{job}"))
        code, stdout, stderr = (
            board.ask(ReadText(f"{JOBS}/{job}/{part}")) for part in ("rc", "stdout", "stderr")
        )
        if folder.value is None:
            raise JetprovError(f"there is no job {job}", "Ask as the user that started it.")
        if code.value is None:
            return {"finished": False}
        if not code.value.strip().isdigit():
            raise UnreadableOutput("the job's exit code", code.value)
        result: dict[str, object] = {"finished": True, "changed": True, "rc": int(code.value)}
        for name, reply in (("stdout", stdout), ("stderr", stderr)):
            text = (reply.value or "").rstrip("\r\n")
            result |= {name: text, f"{name}_lines": text.splitlines()}
        return result | (
            {"failed": True, "msg": f"the job exited with {result['rc']}"} if result["rc"] else {}
        )

    def diff(self, state: Mapping[str, object], situation: Situation) -> Change:
        job = self.arguments.jid
        if self.arguments.mode == "cleanup" and job != NO_JOB:
            steps = [Remove(f"{JOBS}/{job}")]
            return Change(
                steps=steps, undo=[], converges=False, touches_inference=False, result={"changed": False}
            )
        return Change(result={"ansible_job_id": job, "started": True, **state})
