"""`audit` and `rules`."""

from enum import Enum
from typing import Annotated

import typer

from jetprov.cli import flags


class FailOn(str, Enum):
    error = "error"
    warning = "warning"
    info = "info"
    never = "never"


@flags.taking(flags.BOARDS, flags.RUN, flags.TASKS)
def audit(
    context: typer.Context,
    inventory: flags.Inventory = None,
    playbook: flags.Playbook = None,
    fail_on: Annotated[
        FailOn, typer.Option(case_sensitive=False, help="The least severity that fails a board (exit 3).")
    ] = FailOn.warning,
    allow_pause: flags.AllowPause = False,
    skip_gate: flags.SkipGate = None,
    diff: flags.Diff = False,
) -> None:
    """Tell whether the boards are fit to ship: rules, declared state and gates. It changes nothing.

    It is useful with nothing declared. Example: jetprov audit inventory.yml -K --fail-on error
    """
    from jetprov.cli.run.apply import run_command

    raise typer.Exit(run_command("audit", {**context.params, "gates": True, "fail_on": fail_on.value}))


def rules(
    rule: Annotated[str | None, typer.Argument(help="A rule's id.", show_default=False)] = None,
) -> None:
    """List the rules of an audit, or explain one.

    Example: jetprov rules cache-unusable
    """
    from jetprov.rules.util import docs

    print(docs.listing() if rule is None else docs.entry(rule))
