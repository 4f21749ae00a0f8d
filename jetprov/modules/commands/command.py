"""`command` and `shell`: the user's own programs. Only running them tells what they change."""

import posixpath
import shlex
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import ClassVar, Generic, TypeVar

from pydantic import Field, model_validator

from jetprov.argument_types import AnyPath, CommandLine, CommandWord
from jetprov.findings import Finding
from jetprov.modules.contract import Change, Module, Situation
from jetprov.parsing.arguments import Arguments, Word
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
    if strip:
        stdout, stderr = stdout.rstrip("\r\n"), stderr.rstrip("\r\n")
    lines = {"stdout_lines": stdout.splitlines(), "stderr_lines": stderr.splitlines()}
    return {"rc": code, "stdout": stdout, "stderr": stderr, **lines}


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
            return Change(message=f"not run, since {state}", result=_registered(0, "", "") | _NO_TIMES)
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
        verdict = {} if outcome.ok else {"failed": True, "msg": outcome.summary("the command")}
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
