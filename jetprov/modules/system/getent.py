"""`getent`: a system database as a fact."""

from pydantic import Field

from jetprov.facts.accounts import Entries
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.util.config_file import Line, Name
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader

_WITH_COLONS = ("passwd", "shadow", "group", "gshadow")


class GetentArguments(Arguments):
    database: Name = Field(description="Such as `passwd`, `group` or `hosts`.")
    key: Line | None = Field(None, description="The one entry to get.")
    split: Line | None = Field(None, min_length=1, description="What stands between an entry's values.")
    fail_key: bool = Field(True, description="When false, a missing key has the value none.")


class Getent(Module[GetentArguments, list[str]]):
    """Sets the fact `getent_DATABASE`: the values of each entry, by its first."""

    name = "getent"
    Arguments = GetentArguments

    def observe(self, board: Reader, situation: Situation) -> list[str]:
        return Entries(board, self.arguments.database, *filter(None, [self.arguments.key])).lines()

    def diff(self, state: list[str], situation: Situation) -> Change:
        wanted = self.arguments
        if not state and wanted.fail_key:
            raise MissingPrerequisite(f"{wanted.database} has no entry '{wanted.key or ''}'")
        rows: dict[str, list[list[str]]] = {}
        for line in state:
            key, *values = line.split(wanted.split or (":" if wanted.database in _WITH_COLONS else None))
            rows.setdefault(key, []).append(values)
        entries: dict[str | None, object] = {
            key: found[0] if len(found) == 1 else found for key, found in rows.items()
        }
        return Change(result={"ansible_facts": {f"getent_{wanted.database}": entries or {wanted.key: None}}})
