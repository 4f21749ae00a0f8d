"""The commands about GPU code and the ComputeCache."""

import typer


def add_commands(app: typer.Typer) -> None:
    pass
