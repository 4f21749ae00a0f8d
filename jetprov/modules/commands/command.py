"""`command` and `shell`: the user's own programs. Only running them tells what they change."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import ClassVar, Generic, TypeVar

from pydantic import Field, model_validator

from jetprov.agent.common import OUTPUT_CUT
from jetprov.argument_types import AnyPath, CommandLine, CommandWord
from jetprov.findings import Finding
from jetprov.modules.contract import Change, Module, Situation
from jetprov.parsing.arguments import Arguments, Word
from jetprov.parsing.placeholders import Unavailable
from jetprov.redaction import hide_parts, holds_secret
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Glob, Outcome
from jetprov.remote.steps import Timed

DEFAULT_TIMEOUT = 3600.0
_NO_TIMES = dict.fromkeys(("start", "end", "delta"))
_LISTED = Finding(
    "secret-in-arguments",
    "warning",
    "a command has a secret among its arguments, which every user of the board can list while it runs",
    "Pass it by 'stdin' or 'environment'.",
)


class ProgramArguments(Arguments):
    free_form: ClassVar[str | None] = "cmd"

    chdir: AnyPath | None = Field(None, description="The folder to run in.")
    creates: AnyPath | None = Field(None, description="Do not run if this path or glob exists.")
    removes: AnyPath | None = Field(None, description="Run only if this path or glob exists.")
    stdin: Word | None = Field(None, description="Text for standard input.")
    stdin_add_newline: bool = Field(True, description="Whether a newline is added to it.")
    strip_empty_ends: bool = Field(True, description="Whether the output's final newlines are dropped.")
    warn: bool | None = Field(None, description="Has no effect. Ansible no longer takes it.")

    def argv_to_run(self) -> list[str]:
        raise NotImplementedError


class CommandArguments(ProgramArguments):
    cmd: CommandLine | None = Field(
        None, description="The command line. No shell reads it; `$NAME` is expanded."
    )
    argv: list[CommandWord] | None = Field(
        None, description="The program and its arguments, instead of `cmd`."
    )
    expand_argument_vars: bool = Field(True, description="Whether `$NAME` and `~` are expanded.")

    @model_validator(mode="after")
    def _one_command(self) -> "CommandArguments":
        if (self.cmd is None) == (self.argv is None) or not self.argv_to_run():
            raise ValueError("give a command line, or 'argv'")
        return self

    def argv_to_run(self) -> list[str]:
        argv = self.argv or shlex.split(self.cmd or "")
        hide_parts(self.cmd or "", argv)
        return argv


class ShellArguments(ProgramArguments):
    cmd: CommandLine = Field(description="The script.")
    executable: AnyPath = Field("/bin/sh", description="The shell.")

    def argv_to_run(self) -> list[str]:
        return [self.executable, "-c", self.cmd]


ProgramArgumentsT = TypeVar("ProgramArgumentsT", bound=ProgramArguments)


def _registered(code: int, stdout: str, stderr: str, strip: bool = True) -> dict[str, object]:
    # A program that could not be started registers the number of the system's error.
    not_started = code in (126, 127) and re.fullmatch(r"\[Errno (\d{1,3})\] .*", stderr)
    result: dict[str, object] = {"rc": int(not_started[1]) if not_started else code}
    for name, text in {"stdout": stdout, "stderr": "" if not_started else stderr}.items():
        text = text.rstrip("\r\n") if strip else text
        result |= {name: text, f"{name}_lines": text.splitlines()}
        if len(text) > 1 << 20 and OUTPUT_CUT in text:
            remedy = "Send it to a file on the board, and search that with grep."
            too_long = Unavailable(f"the command's {name} is over 30 MiB, and was not kept whole", remedy)
            result |= dict.fromkeys((name, f"{name}_lines"), too_long)
    return result


def _times(outcome: Outcome) -> dict[str, str]:
    start, delta = datetime(1970, 1, 1) + timedelta(seconds=outcome.began), timedelta(seconds=outcome.seconds)
    moments = {"start": start, "end": start + delta}
    return {key: moment.isoformat(" ", "microseconds") for key, moment in moments.items()} | {
        "delta": str(delta)
    }


class _Program(Module[ProgramArgumentsT, str | None], Generic[ProgramArgumentsT]):
    expands_variables: ClassVar[bool] = False

    def observe(self, board: Reader, situation: Situation) -> str | None:
        """The reason not to run, if there is one."""
        arguments = self.arguments
        creates, removes = (
            board.ask(Glob(path if path.startswith("~") else posixpath.join(arguments.chdir or "", path)))
            if path
            else None
            for path in (arguments.creates, arguments.removes)
        )
        if creates and creates.value:
            return f"{arguments.creates} exists"
        if removes and not removes.value:
            return f"{arguments.removes} does not exist"
        return None

    def diff(self, state: str | None, situation: Situation) -> Change:
        arguments = self.arguments
        if state:
            result = _registered(0, f"skipped, since {state}", "") | _NO_TIMES
            return Change(message=f"not run, since {state}", result=result)
        run = Timed(
            arguments.argv_to_run(),
            timeout=situation.timeout or DEFAULT_TIMEOUT,
            stdin="" if arguments.stdin is None else arguments.stdin + "\n" * arguments.stdin_add_newline,
            cwd=arguments.chdir,
            environment=situation.environment,
            expand=self.expands_variables and getattr(arguments, "expand_argument_vars", True),
            check=False,
        )
        guarded = bool(arguments.creates or arguments.removes)
        listed = isinstance(arguments, CommandArguments) and any(map(holds_secret, run.argv))
        return Change(
            steps=[run],
            converges=False,
            predictable=guarded,
            results_from_running=True,
            may_only_ask=True,
            findings=[_LISTED] * listed,
        )

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        (outcome,) = outcomes
        verdict = {"msg": ""} if outcome.ok else {"failed": True, "msg": outcome.summary("the command")}
        wanted = self.arguments
        result = _registered(outcome.code, outcome.stdout, outcome.stderr, wanted.strip_empty_ends)
        return {
            **result,
            **_times(outcome),
            "cmd": wanted.cmd if isinstance(wanted, ShellArguments) else wanted.argv_to_run(),
            **verdict,
        }


class Command(_Program[CommandArguments]):
    """Runs a program, without a shell. It cannot be undone."""

    name = "command"
    Arguments = CommandArguments
    expands_variables = True


class Shell(_Program[ShellArguments]):
    """Runs a shell script. It cannot be undone."""

    name = "shell"
    Arguments = ShellArguments
