"""The `jetprov` command. Heavy imports wait until a command needs them, so that --help is quick."""

import sys
from typing import Annotated

import typer

from jetprov.cli import flags
from jetprov.cli.commands import audit, cuda, drift, lab, vault
from jetprov.cli.commands.explain import explain
from jetprov.cli.commands.init import init
from jetprov.cli.commands.report import report
from jetprov.cli.commands.schema import schema
from jetprov.cli.commands.selftest import selftest
from jetprov.cli.commands.validate import validate
from jetprov.cli.help import run as run_app
from jetprov.errors import JetprovError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
app.add_typer(lab.app, name="lab")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"jetprov {version('jetprov')}")
        raise typer.Exit


@app.callback()
def jetprov(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Provision NVIDIA Jetson fleets over SSH, and undo the changes that break inference."""


def _reach_boards(context: typer.Context, command: str) -> None:
    from jetprov.cli.run.apply import run_command

    raise typer.Exit(run_command(command, context.params))


@app.command()
@flags.taking(flags.BOARDS, flags.RUN, flags.TASKS, flags.ROLLOUT)
def apply(
    context: typer.Context,
    inventory: flags.Inventory = None,
    playbook: flags.Playbook = None,
    allow_reboot: flags.AllowReboot = False,
    gates: flags.Gates = False,
    skip_gate: flags.SkipGate = None,
    accept_regression: flags.AcceptRegression = False,
    check: flags.Check = False,
    diff: flags.Diff = False,
    resume: flags.Resume = False,
) -> None:
    """Make the boards match, measuring their gates after each change.

    Examples:
      jetprov apply inventory.yml -K --allow-reboot
      jetprov apply -i hosts site.yml -l cameras --diff
    """
    _reach_boards(context, "plan" if check or context.info_name == "plan" else "apply")


# The same flags, so that changing one word turns a plan into its apply.
app.command(
    "plan",
    help="Show what apply would do, what needs a reboot and what cannot be undone.\n\n"
    "Example: jetprov plan inventory.yml -K --diff",
)(apply)


@app.command()
@flags.taking(flags.BOARDS, flags.RUN)
def facts(
    context: typer.Context,
    inventory: flags.Inventory = None,
) -> None:
    """Show what each board is: module, releases, power mode and clocks.

    Example: jetprov facts inventory.yml -K
    """
    _reach_boards(context, "facts")


@app.command()
@flags.taking(flags.BOARDS, flags.RUN)
def rollback(
    context: typer.Context,
    inventory: flags.Inventory = None,
    playbook: flags.Playbook = None,
    run: flags.RunId = None,
    force: flags.Force = False,
    allow_reboot: flags.AllowReboot = False,
    skip_gate: flags.SkipGate = None,
) -> None:
    """Undo the last apply, or a named one, from the boards' journals.

    Example: jetprov rollback inventory.yml -K -l cam-01
    """
    _reach_boards(context, "rollback")


app.command()(validate)
app.command()(audit.audit)
app.command()(audit.rules)
drift.add_commands(app)
cuda.add_commands(app)
app.add_typer(vault.app, name="vault")
app.command()(report)
app.command()(explain)
app.command()(selftest)
app.command()(init)
app.command()(schema)


def main() -> None:
    try:
        run_app(app)
    except JetprovError as error:
        from jetprov.cli.errors import print_error

        sys.exit(print_error(error))
