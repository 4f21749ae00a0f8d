"""The `jetprov` command. Heavy imports wait until a command needs them, so that --help is quick."""

import gc
import sys
from typing import Annotated

import typer

from jetprov.cli.app import App
from jetprov.cli.commands import (
    apply,
    audit,
    cuda,
    drift,
    explain,
    init,
    lab,
    report,
    schema,
    selftest,
    state,
    validate,
    vault,
)
from jetprov.errors import ReportedError

# Nearly all that start-up allocates lives to the end, so looking for garbage in it is wasted work.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
_WIDEST_HELP = 110

cache = App("Capture and read ComputeCaches.")
cache.add(cuda.Capture)
cache.add(cuda.InspectCache, name="inspect")

shared = App("Move to a history that a team shares in PostgreSQL.")
shared.add(state.Copy)

app = App()
app.add(apply.Apply, apply.Plan, apply.Facts, apply.Rollback, validate.Validate, audit.Audit, audit.rules)
app.add(drift.Drift, drift.Diff, drift.Diagnose, drift.Adopt, drift.History, cuda.Inspect, cuda.Jit)
app.add(report.Report, explain.explain, selftest.Selftest, init.Init, schema.schema)
app.add_typer(lab.app, name="lab")
app.add_typer(cache, name="cache")
app.add_typer(shared, name="state")
app.add_typer(vault.app, name="vault")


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


def main() -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        app(max_content_width=_WIDEST_HELP)
    except ReportedError as error:
        from jetprov.cli.errors import print_error

        sys.exit(print_error(error))
    finally:
        # This spares the interpreter its last collections.
        gc.freeze()
