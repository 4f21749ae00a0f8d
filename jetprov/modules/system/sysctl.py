"""`sysctl`: one kernel setting, in a file and in the running kernel."""

import re
from typing import Literal

from pydantic import AliasChoices, Field, field_validator, model_validator

from jetprov.argument_types import AbsolutePath
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.util.config_file import Line, SettingsFile, SettingsSurvey, shown_as, switch, together
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query
from jetprov.remote.steps import Run

_NUMBER = re.compile(r"-?[0-9]+|0x[0-9a-f]+", re.IGNORECASE)
_BOOLEANS = dict.fromkeys(("true", "yes", "on"), "1") | dict.fromkeys(("false", "no", "off"), "0")


class SysctlArguments(Arguments):
    name: str = Field(
        pattern=r"^\w[\w./@:-]*$", validation_alias=AliasChoices("name", "key"), description="The setting."
    )
    value: Line | None = Field(None, validation_alias=AliasChoices("value", "val"), description="Its value.")
    state: Literal["present", "absent"] = Field("present", description="Whether the file has it.")
    sysctl_file: AbsolutePath = Field("/etc/sysctl.conf", description="The file.")
    reload: bool = Field(
        True, description="Set it in the running kernel too. The file's other lines are not."
    )
    sysctl_set: bool = Field(False, description="The same.")
    ignoreerrors: bool = Field(False, description="A setting that this kernel lacks only goes in the file.")

    @field_validator("value", mode="before")
    @classmethod
    def _as_the_kernel_has_it(cls, value: object) -> object:
        return _BOOLEANS.get(str(value).lower(), value.strip() if isinstance(value, str) else value)

    @model_validator(mode="after")
    def _has_a_value(self) -> "SysctlArguments":
        if self.state == "present" and not self.value:
            raise ValueError("give 'value'")
        return self


class Sysctl(Module[SysctlArguments, tuple[SettingsFile, str | None]]):
    """Saves a kernel setting, and sets it now."""

    name = "sysctl"
    Arguments = SysctlArguments

    def observe(self, board: Reader, situation: Situation) -> tuple[SettingsFile, str | None]:
        wanted = self.arguments
        survey = SettingsSurvey(board, wanted.sysctl_file)
        if wanted.state == "absent" or not (wanted.reload or wanted.sysctl_set):
            return survey.file(), None
        outcome = board.get(Query(["sysctl", "-n", wanted.name]))
        if "No such file" not in outcome.stderr:
            return survey.file(), " ".join(outcome.answer("sysctl").split())
        if not wanted.ignoreerrors:
            remedy = "Check the name, load its module first, or set 'ignoreerrors: true'."
            raise MissingPrerequisite(f"this kernel has no setting {wanted.name}", remedy)
        return survey.file(), None

    def diff(self, state: tuple[SettingsFile, str | None], situation: Situation) -> Change:
        (file, running), name = state, self.arguments.name
        value = " ".join((self.arguments.value or "").split()) if self.arguments.state == "present" else None
        own = [index for index, line in enumerate(file.lines) if line.partition("=")[0].strip() == name]
        saved = " ".join(file.lines[own[-1]].partition("=")[2].split()) if own else None
        parts = []
        if saved != value:
            lines = [line for index, line in enumerate(file.lines) if index not in own]
            if value:
                lines.insert(own[0] if own else len(lines), f"{name}={self.arguments.value}")
            parts.append(shown_as(file.with_lines(lines, situation), "saved", saved, value))
        if running is not None and not _holds(running, value or ""):
            step, undo = (Run(["sysctl", "-w", f"{name}={text}"]) for text in (value, running))
            parts.append(switch("running", running, value, step, undo))
        return together(*parts, name=name)


def _holds(running: str, value: str) -> bool:
    """The kernel shows numbers in decimal, and keeps those of a row that are not given."""
    found, wanted = running.split(), value.split()
    if not all(map(_NUMBER.fullmatch, (*found, *wanted))):
        return found == wanted
    return [*map(_number, found[: len(wanted)])] == [*map(_number, wanted)]


def _number(word: str) -> int:
    return int(word, 16 if "x" in word.lower() else 10)
