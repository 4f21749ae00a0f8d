"""The variables that only an audit reads. Importing this loads every rule."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import field_validator

from jetprov.language.mistakes import Mistakes
from jetprov.language.schema import Arguments, OneOrMany, validate
from jetprov.language.templating import Scope
from jetprov.language.values import Map, origin_of
from jetprov.rules.judging import all_rules
from jetprov.rules.waivers import Waiver, parse_waivers
from jetprov.survey.gpu_probes.census import USUAL_FOLDERS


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


def policy_of(scopes: Sequence[Scope]) -> AuditPolicy:
    """From the scopes of a board's plays, whose waivers add up."""
    waivers: list[Waiver] = []
    folders: Sequence[str] = USUAL_FOLDERS
    mistakes = Mistakes()
    for scope in scopes:
        for name in ("jetson_waivers", "jetson_extra_waivers"):
            with mistakes.collect():
                written = scope.raw(name)
                waivers += parse_waivers(scope.render(written), name, origin_of(written), all_rules())
        if (written := scope.raw("jetson_audit_paths")) is not None:
            with mistakes.collect():
                variables = scope.render(Map([("jetson_audit_paths", written)]))
                folders = validate(_Search, variables, origin=None, what="variable").jetson_audit_paths
    mistakes.raise_any()
    return AuditPolicy(waivers, folders)
