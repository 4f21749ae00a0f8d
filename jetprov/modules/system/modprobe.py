"""`modprobe`: a kernel module, now and at boot."""

import shlex
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from jetprov.errors import JetprovError
from jetprov.modules.contract import Change, Module, Situation
from jetprov.modules.util.config_file import (
    QUOTES_CLOSED,
    Line,
    SettingsFile,
    SettingsSurvey,
    shell,
    shown_as,
    switch,
    together,
)
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, Stat
from jetprov.remote.steps import Run

_BUILT_IN = 'tr - _ <"/lib/modules/$(uname -r)/modules.builtin" | grep -qF "/$1.ko"'
_IF_LOADED = '[ ! -e "$1" ] || modprobe -r "$2"'


class ModprobeArguments(Arguments):
    name: str = Field(pattern=r"^\w[\w-]*$", description="The module.")
    state: Literal["present", "absent"] = Field("present", description="Whether it is loaded.")
    params: Annotated[Line, QUOTES_CLOSED] = Field("", description="Its parameters, for when it is loaded.")
    persistent: Literal["disabled", "present", "absent"] = Field(
        "disabled", description="Whether `NAME.conf` in `/etc/modules-load.d` loads it at boot."
    )


@dataclass(frozen=True)
class _State:
    loaded: bool
    built_in: bool
    at_boot: SettingsFile
    options: SettingsFile


class Modprobe(Module[ModprobeArguments, _State]):
    """Loads or unloads a kernel module. One that is built into the kernel counts as loaded."""

    name = "modprobe"
    Arguments = ModprobeArguments

    @property
    def _key(self) -> str:
        return self.arguments.name.replace("-", "_")

    @property
    def _sign_of_life(self) -> str:
        return f"/sys/module/{self._key}/initstate"

    def observe(self, board: Reader, situation: Situation) -> _State:
        file = f"{self.arguments.name}.conf"
        at_boot, options = (
            SettingsSurvey(board, "/etc", each, file) for each in ("modules-load.d", "modprobe.d")
        )
        loaded = board.ask(Stat(self._sign_of_life))
        built_in = board.get(Query(["sh", "-c", _BUILT_IN, "sh", self._key])).ok
        return _State(bool(loaded.value), built_in, at_boot.file(), options.file())

    def diff(self, state: _State, situation: Situation) -> Change:
        wanted, name, parts = self.arguments, self.arguments.name, []
        load = Run(["modprobe", name, *shlex.split(wanted.params)])
        unload = shell(_IF_LOADED, self._sign_of_life, name, label=f"modprobe -r {name}")
        if wanted.state == "present" and not (state.loaded or state.built_in):
            parts.append(switch("loaded", False, True, load, unload))
        elif wanted.state == "absent" and state.loaded:
            parts.append(switch("loaded", True, False, unload, load))
        elif wanted.state == "absent" and state.built_in:
            raise JetprovError(f"{name} is built into this kernel, and cannot be unloaded")
        if wanted.persistent != "disabled":
            on = wanted.persistent == "present"
            options = [f"options {name} {word}" for word in wanted.params.split()]
            parts.append(_holding(state.at_boot, [name], [name] * on, "at_boot", situation))
            if options or not on:
                parts.append(_holding(state.options, ["options", name], options * on, "options", situation))
        return together(*parts, name=name)


def _holding(
    file: SettingsFile, start: list[str], wanted: list[str], aspect: str, situation: Situation
) -> Change:
    """The lines that begin with these words become the wanted ones."""
    own = [line for line in file.lines if line.split()[: len(start)] == start]
    if own == wanted:
        return Change()
    lines = [line for line in file.lines if line not in own] + wanted
    return shown_as(file.with_lines(lines or None, situation), aspect, own, wanted)
