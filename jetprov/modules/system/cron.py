"""`cron`: one job or variable of a crontab."""

import posixpath
import re
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import AliasChoices, Field, StringConstraints, model_validator

from jetprov.findings import Finding
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.util.config_file import Line, Name, SettingsFile, SettingsSurvey, shown_as, together
from jetprov.parsing.arguments import Arguments, Word
from jetprov.redaction import without_logins
from jetprov.remote.reader import Reader
from jetprov.remote.reads import NOT_FOUND, Query
from jetprov.remote.steps import Run, Watched

# Ansible's own, so that the jobs that it has written are found and not doubled.
_MARK = "#Ansible: "

When = Annotated[Word, StringConstraints(pattern=r"^[\w*,/~-]+$")]


class CronArguments(Arguments):
    name: Line = Field(min_length=1, description="What the job is known by, or the variable.")
    job: Line | None = Field(
        None, validation_alias=AliasChoices("job", "value"), description="The command, or the value."
    )
    state: Literal["present", "absent"] = Field("present", description="Whether the crontab has it.")
    user: Name | None = Field(None, description="Whose crontab it is. In a `cron_file`, who runs the job.")
    cron_file: Line | None = Field(None, description="A file in `/etc/cron.d`, instead of a user's crontab.")
    minute: When = Field("*", description="As crontab has it.")
    hour: When = Field("*", description="The same.")
    day: When = Field("*", validation_alias=AliasChoices("day", "dom"), description="The same.")
    month: When = Field("*", description="The same.")
    weekday: When = Field("*", validation_alias=AliasChoices("weekday", "dow"), description="The same.")
    special_time: Literal["reboot", "hourly", "daily", "weekly", "monthly", "yearly", "annually"] | None = (
        Field(None, description="Instead of those five.")
    )
    disabled: bool = Field(False, description="The job is commented out.")
    env: bool = Field(False, description="It is a variable.")

    @property
    def times(self) -> list[str]:
        return [self.minute, self.hour, self.day, self.month, self.weekday]

    @model_validator(mode="after")
    def _complete(self) -> "CronArguments":
        if self.state == "present" and self.job is None:
            raise ValueError("give 'job'")
        if self.state == "present" and self.cron_file and not (self.user or self.env):
            raise ValueError("a job in a 'cron_file' needs 'user'")
        if self.special_time and set(self.times) != {"*"}:
            raise ValueError("give either 'special_time' or the times")
        return self


@dataclass(frozen=True)
class _Crontab:
    # None where the user has none.
    text: str | None


class Cron(Module[CronArguments, SettingsFile | _Crontab]):
    """Keeps a job or a variable in a user's crontab, or in a file of `/etc/cron.d`."""

    name = "cron"
    Arguments = CronArguments

    def observe(self, board: Reader, situation: Situation) -> SettingsFile | _Crontab:
        if self.arguments.cron_file:
            return SettingsSurvey(board, posixpath.join("/etc/cron.d", self.arguments.cron_file)).file()
        outcome = board.get(Query(self._crontab("-l")))
        if outcome.code == NOT_FOUND:
            raise MissingPrerequisite("the board has no crontab program", "Install the package 'cron'.")
        if "unknown" in outcome.stderr:
            raise MissingPrerequisite(f"the board has no user '{self.arguments.user}'")
        return _Crontab(None if "no crontab for" in outcome.stderr else outcome.answer("crontab"))

    def diff(self, state: SettingsFile | _Crontab, situation: Situation) -> Change:
        wanted = self.arguments
        old = state.lines if isinstance(state, SettingsFile) else (state.text or "").splitlines()
        new, size = self._lines(), 1 if wanted.env else 2
        own = (index for index, line in enumerate(old) if self._is_own(line))
        place = next(own, None)
        found = [] if place is None else old[place : place + size]
        if found == new:
            return Change(touches_inference=False)
        # A variable holds only for the lines below it.
        start = place if place is not None else 0 if wanted.env else len(old)
        lines = [*old[:start], *new, *old[start + len(found) :]]
        if isinstance(state, SettingsFile):
            change = state.with_lines(lines or None, situation)
            if new and not re.fullmatch(r"[\w-]+", posixpath.basename(wanted.cron_file or ""), re.ASCII):
                message, remedy = f"cron passes over {wanted.cron_file}", "Use letters, digits, _ and - only."
                change = replace(change, findings=[Finding("cron-file-ignored", "warning", message, remedy)])
        else:
            step = Run(self._crontab("-"), stdin="".join(f"{line}\n" for line in lines))
            back = Run(self._crontab("-"), stdin=state.text or "")
            undo = replace(back, argv=self._crontab("-r"), check=False) if state.text is None else back
            subject = f"the crontab of {wanted.user}" if wanted.user else "the crontab"
            change = Change(steps=[step], undo=[Watched(undo, subject, Query(self._crontab("-l")))])
        shown = (without_logins(each[-1]) if each else None for each in (found, new))
        return together(shown_as(change, "line", *shown), name=wanted.name, touches_inference=False)

    def _crontab(self, word: str) -> list[str]:
        return ["crontab", *(["-u", self.arguments.user] if self.arguments.user else []), word]

    def _is_own(self, line: str) -> bool:
        name = self.arguments.name
        return line.startswith(f"{name}=") if self.arguments.env else line == _MARK + name

    def _lines(self) -> list[str]:
        wanted = self.arguments
        if wanted.state == "absent":
            return []
        if wanted.env:
            return [f'{wanted.name}="{wanted.job}"']
        when = [f"@{wanted.special_time}"] if wanted.special_time else wanted.times
        words = [*when, *[wanted.user or ""] * bool(wanted.cron_file), wanted.job or ""]
        return [_MARK + wanted.name, "#" * wanted.disabled + " ".join(words)]
