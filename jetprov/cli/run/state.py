"""The work of `state copy`."""

from pathlib import Path

from jetprov.cli.commands.state import Copy
from jetprov.errors import InputError
from jetprov.history.copying import copy_folder
from jetprov.history.postgresql import VARIABLE
from jetprov.history.sharing import open_state


def copy(flags: Copy) -> None:
    server = open_state(flags.folder, flags.state)
    if isinstance(server, Path):
        raise InputError("no database was given", remedy=f"Add --state URL, or set {VARIABLE}.")
    counts = ", ".join(
        f"{name}: {count}" for name, count in copy_folder(flags.folder, server)._asdict().items()
    )
    print(f"Copied to {server}. New {counts}.")
