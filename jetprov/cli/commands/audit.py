"""`audit` and `rules`."""

from dataclasses import dataclass
from enum import Enum
from typing import Annotated

import typer

from jetprov.cli import flags


class FailOn(str, Enum):
    error = "error"
    warning = "warning"
    info = "info"
    never = "never"


@dataclass(kw_only=True, eq=False, repr=False)
class Audit(flags.Command, flags.Pause, flags.Rollout, flags.Tasks):
    """Tell whether the boards are fit to ship: rules, declared state and gates.

    It is useful with nothing declared, and changes nothing without --fix.
    Example: jetprov audit inventory.yml -K --fail-on error
    """

    work = "apply:audit"

    fail_on: Annotated[
        FailOn, typer.Option(case_sensitive=False, help="The least severity that fails a board (exit 3).")
    ] = FailOn.warning
    fix: Annotated[
        bool, typer.Option("--fix", help="Repair what has one safe answer, with gates, canaries and undo.")
    ] = False
    check: Annotated[bool, typer.Option("-C", "--check", help="With --fix: only show the repairs.")] = False


def rules(
    rule: Annotated[str | None, typer.Argument(help="A rule's id.", show_default=False)] = None,
) -> None:
    """List the rules of an audit, or explain one.

    Example: jetprov rules cache-unusable
    """
    from jetprov.rules.util import docs

    print(docs.listing() if rule is None else docs.entry(rule))
