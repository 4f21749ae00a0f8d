"""`script`: a script of the controller's, run on the board."""

import base64
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from jetprov.argument_types import AnyPath, CommandLine
from jetprov.errors import InputError
from jetprov.modules.commands.command import Shell, ShellArguments
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Outcome

_LARGEST = 16 << 20
_FIRST_WORD = re.compile(r"""\s*((?:'[^']*'|"[^"]*"|[^\s'"])+)(.*)""", re.DOTALL)
_WRAPPER = """\
jetprov_folder=$(mktemp -d) && trap 'rm -rf "$jetprov_folder"' EXIT && trap exit TERM &&
base64 -d >{path} && chmod 700 {path} || exit
exec </dev/null
{executable} {path}{rest}"""


class ScriptArguments(Arguments):
    free_form: ClassVar[str | None] = "cmd"

    cmd: CommandLine = Field(
        description="The script's path on the controller, and its arguments for a shell."
    )
    executable: str | None = Field(None, description="The program that runs it, instead of its first line's.")
    chdir: AnyPath | None = Field(None, description="The folder to run in.")
    creates: AnyPath | None = Field(None, description="Do not run if this path or glob exists.")
    removes: AnyPath | None = Field(None, description="Run only if this path or glob exists.")


class Script(Module[ScriptArguments, str | None]):
    """Sends a script of up to 16 MiB to the board and runs it. It cannot be undone."""

    name = "script"
    Arguments = ScriptArguments

    def __init__(self, arguments: ScriptArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        words = _FIRST_WORD.fullmatch(arguments.cmd)
        if not words:
            raise InputError("the script's path has a quote that is not closed", sources.origin_of("cmd"))
        source = sources.find("cmd", shlex.split(words[1], posix=True)[0], "files")
        if source.stat().st_size > _LARGEST:
            remedy = "Send it with 'copy', and run it with 'command'."
            raise InputError(
                f"{source} is larger than {_LARGEST >> 20} MiB", sources.origin_of("cmd"), remedy
            )
        path = f'"$jetprov_folder"/{shlex.quote(source.name)}'
        as_shell = arguments.model_dump(include={"chdir", "creates", "removes"}) | {
            "cmd": _WRAPPER.format(path=path, executable=arguments.executable or "", rest=words[2]),
            "stdin": base64.b64encode(b"".join(sources.files.content(source).chunks())).decode(),
        }
        self._shell = Shell(ShellArguments.model_validate(as_shell), sources)

    def observe(self, board: Reader, situation: Situation) -> str | None:
        return self._shell.observe(board, situation)

    def diff(self, state: str | None, situation: Situation) -> Change:
        change = self._shell.diff(state, situation)
        return change if change.steps else replace(change, result={"skipped": True})

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        return self._shell.conclude(outcomes)
