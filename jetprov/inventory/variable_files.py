"""Files of variables: group_vars, host_vars, and the defaults and vars of roles."""

import os
from collections.abc import Container
from pathlib import Path

from jetprov.errors import InputError, Origin
from jetprov.parsing.error_collector import Mistakes, expect_mapping
from jetprov.parsing.values import Map, merged
from jetprov.parsing.yaml_loader import load_yaml

SUFFIXES = (".yml", ".yaml", ".json", "")


def load_variables(path: Path) -> Map:
    """One file, or all the files below a folder in the order of their names."""
    if not os.path.isdir(path):
        return expect_mapping(load_yaml(path), "a file of variables", Origin(str(path)))
    inside = [entry for entry in entries_of(path) if entry.suffix in SUFFIXES]
    return merged(*map(load_variables, inside))


def load_named_variables(folder: Path, names: Container[str], mistakes: Mistakes) -> dict[str, Map]:
    """The variables in a group_vars or host_vars folder, for each of `names` that has any."""
    found: dict[str, Map] = {}
    for entry in entries_of(folder) if os.path.isdir(folder) else ():
        if (name := owner_of(entry, names)) in names:
            with mistakes.collect():
                found[name] = merged(found.get(name, {}), load_variables(entry))
    return found


def owner_of(entry: Path, names: Container[str]) -> str:
    """The group or host that a file or folder of variables is named after."""
    return entry.stem if entry.name not in names and entry.suffix in SUFFIXES else entry.name


def entries_of(folder: Path) -> list[Path]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"cannot read the folder: {error.strerror}", Origin(str(folder))) from None
    return [folder / name for name in names if not name.startswith(".") and not name.endswith("~")]
