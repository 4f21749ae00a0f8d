"""`timezone`: the board's time zone."""

from dataclasses import replace

from pydantic import Field

from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.util.config_file import together
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Stat
from jetprov.remote.steps import Restore, Run, Step

_LINK = "/etc/localtime"


class TimezoneArguments(Arguments):
    name: str = Field(pattern=r"^\w[\w+-]*(/[\w+-]+)*$", description="A zone, such as `Europe/Berlin`.")


class Timezone(Module[TimezoneArguments, str | None]):
    """Sets the time zone."""

    name = "timezone"
    Arguments = TimezoneArguments

    def observe(self, board: Reader, situation: Situation) -> str | None:
        zone = self.arguments.name
        link, known = board.ask(Stat(_LINK)), board.ask(Stat(f"/usr/share/zoneinfo/{zone}", follow=True))
        if not known.value or known.value.kind != "file":
            remedy = "See 'timedatectl list-timezones', and mind the letter case."
            raise MissingPrerequisite(f"the board has no time zone '{zone}'", remedy)
        return (link.value.target or "").partition("zoneinfo/")[2] or None if link.value else "UTC"

    def diff(self, state: str | None, situation: Situation) -> Change:
        zone = self.arguments.name
        if state == zone:
            return Change(result={"name": zone})
        # systemd remembers the zone, so it is told; the files then come back exactly as they were.
        undo: list[Step] = [*([_set(state)] if state else []), Restore(_LINK), Restore("/etc/timezone")]
        change = Change({"name": state}, {"name": zone}, [_set(zone)], undo)
        return replace(together(change, touches_inference=False), witnesses=[_LINK], result={"name": zone})


def _set(zone: str) -> Run:
    return Run(["timedatectl", "set-timezone", zone])
