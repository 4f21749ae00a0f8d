"""`package_facts`: the installed packages as a fact."""

from typing import Literal

from pydantic import Field

from jetprov.errors import UnreadableOutput
from jetprov.modules.contract import Change, Module, Situation
from jetprov.parsing.arguments import Arguments, OneOrMany
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query

_FIELDS = {"name": "Package", "version": "Version", "arch": "Architecture", "category": "Section"}
_FORMAT = "\t".join(f"${{{field}}}" for field in ("db:Status-Status", *_FIELDS.values()))


class PackageFactsArguments(Arguments):
    manager: OneOrMany[Literal["auto", "apt"]] = Field(["auto"], description="Has no effect: dpkg is asked.")
    strategy: Literal["first", "all"] = Field("first", description="Has no effect.")


class PackageFacts(Module[PackageFactsArguments, str]):
    """Sets the fact `packages`: by name, a list with `name`, `version`, `arch`, `category` and `source`."""

    name = "package_facts"
    Arguments = PackageFactsArguments

    def observe(self, board: Reader, situation: Situation) -> str:
        return board.get(Query(["dpkg-query", "-W", f"-f={_FORMAT}\n"])).answer("dpkg-query")

    def diff(self, state: str, situation: Situation) -> Change:
        packages: dict[str, list[dict[str, str]]] = {}
        for line in state.splitlines():
            status, *values = line.split("\t")
            if len(values) != len(_FIELDS):
                raise UnreadableOutput("dpkg's list of packages", line)
            if status not in ("not-installed", "config-files"):
                packages.setdefault(values[0], []).append(
                    dict(zip(_FIELDS, values, strict=True), source="apt")
                )
        return Change(result={"ansible_facts": {"packages": packages}})
