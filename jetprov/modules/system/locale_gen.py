"""`locale_gen`: which locales are compiled."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from jetprov.errors import did_you_mean
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.util.config_file import Name, SettingsFile, SettingsSurvey
from jetprov.parsing.arguments import Arguments, OneOrMany
from jetprov.remote.reader import Reader
from jetprov.remote.reads import SLOW_SECONDS, Query, ReadText
from jetprov.remote.steps import Run

_GENERATE = Run(["locale-gen"], timeout=SLOW_SECONDS)


class LocaleArguments(Arguments):
    name: OneOrMany[Name] = Field(description="Locales, such as `en_US.UTF-8`.")
    state: Literal["present", "absent"] = Field("present", description="Whether they are compiled.")


@dataclass(frozen=True)
class _State:
    compiled: Collection[str]
    supported: Sequence[str]
    file: SettingsFile


def _key(text: str) -> str:
    """The locale of a name or a line, spelt as `locale -a` does: en_US.UTF-8 is en_US.utf8."""
    language, dot, encoding = text.lstrip("# ").partition(" ")[0].partition(".")
    return language + dot + encoding.lower().replace("-", "")


class LocaleGen(Module[LocaleArguments, _State]):
    """Compiles or removes locales, by way of `/etc/locale.gen`."""

    name = "locale_gen"
    Arguments = LocaleArguments

    def observe(self, board: Reader, situation: Situation) -> _State:
        survey, supported = (
            SettingsSurvey(board, "/etc/locale.gen"),
            board.ask(ReadText("/usr/share/i18n/SUPPORTED")),
        )
        compiled = board.get(Query(["locale", "-a"])).answer("locale").split()
        if supported.value is None:
            raise MissingPrerequisite("the board cannot compile locales", "Install the package 'locales'.")
        return _State(set(map(_key, compiled)), supported.value.splitlines(), survey.file())

    def diff(self, state: _State, situation: Situation) -> Change:
        present, lines = self.arguments.state == "present", state.file.lines
        entries = {_key(line): line for line in state.supported}
        names = [name for name in self.arguments.name if (_key(name) in state.compiled) != present]
        for name in names:
            if _key(name) not in entries:
                choices = [line.partition(" ")[0] for line in state.supported if line[:2] == name[:2]]
                raise MissingPrerequisite(f"the board knows no locale '{name}'", did_you_mean(name, choices))
            entry = entries[_key(name)]
            wanted = entry if present else f"# {entry}"
            lines = [wanted if line.lstrip("# ").split() == entry.split() else line for line in lines]
            lines += [wanted] * (wanted not in lines)
        if not names:
            return Change(touches_inference=False)
        edit = state.file.with_lines(lines, situation)
        return replace(
            edit,
            before=dict.fromkeys(names, "absent" if present else "present"),
            after=dict.fromkeys(names, self.arguments.state),
            steps=[*edit.steps, _GENERATE],
            undo=[*(edit.undo or ()), _GENERATE],
            touches_inference=False,
            if_unproven="Another file may ask for it: see /var/lib/locales/supported.d.",
        )
