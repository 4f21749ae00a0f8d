"""The variables that only an audit reads. Importing this loads every rule."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import field_validator

from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.facts.onboard.census import USUAL_FOLDERS
from jetprov.parsing.arguments import Arguments, OneOrMany, validate
from jetprov.parsing.error_collector import Mistakes
from jetprov.parsing.values import Map, origin_of
from jetprov.playbook.model import Play
from jetprov.rules.util.evaluate import all_rules
from jetprov.rules.util.waivers import Waiver, parse_waivers
from jetprov.templating.scope import NotKnownYet


class _Search(Arguments):
    jetson_audit_paths: OneOrMany[str]

    @field_validator("jetson_audit_paths")
    @classmethod
    def _absolute(cls, folders: list[str]) -> list[str]:
        if not all(folder.startswith("/") for folder in folders):
            raise ValueError("these are folders on the board, so each begins with /")
        return folders


@dataclass(frozen=True)
class AuditPolicy:
    waivers: Sequence[Waiver] = ()
    folders: Sequence[str] = USUAL_FOLDERS


def check_policies(project: Project) -> None:
    """Raises InputError with every board's mistakes, as far as they show without its facts."""
    mistakes = Mistakes()
    for host, plays in project.plays_by_host.items():
        with mistakes.collect(), suppress(NotKnownYet):
            policy_of(Variables(project, host), plays)
    mistakes.raise_any()


def policy_of(variables: Variables, plays: Sequence[Play]) -> AuditPolicy:
    """The waivers of a board's plays add up."""
    waivers: list[Waiver] = []
    folders: Sequence[str] = USUAL_FOLDERS
    mistakes = Mistakes()
    for scope in map(variables.scope, plays):
        for name in ("jetson_waivers", "jetson_extra_waivers"):
            with mistakes.collect():
                written = scope.raw(name)
                waivers += parse_waivers(scope.render(written), name, origin_of(written), all_rules())
        if (written := scope.raw("jetson_audit_paths")) is not None:
            with mistakes.collect():
                paths = scope.render(Map([("jetson_audit_paths", written)]))
                folders = validate(_Search, paths, origin=None, what="variable").jetson_audit_paths
    mistakes.raise_any()
    return AuditPolicy(waivers, folders)
