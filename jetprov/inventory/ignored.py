"""What an inventory holds to no effect: variables that only steer Ansible, and files that are never read."""

import os
import re
from collections.abc import Iterable, Iterator

from jetprov.errors import Origin
from jetprov.findings import Problem
from jetprov.inventory.model import Inventory
from jetprov.inventory.variable_files import entries_of, owner_of
from jetprov.parsing.values import Map

_IGNORED = re.compile(
    r"ansible_(executable|shell_(type|executable)|(become|sudo)_(exe|flags)|remote_tmp|(ssh_)?pipelining"
    r"|(ssh_)?host_key_checking|ssh_(executable|retries|timeout|transfer_method)|(scp|sftp)_\w+)"
)


def ignored_variables(definitions: Iterable[Map]) -> list[Problem]:
    """Each once, where it is first defined."""
    places: dict[object, Origin | None] = {}
    for variables in definitions:
        places |= {name: variables.key_origin(name) for name in variables if name not in places}
    return [
        Problem("ignored-setting", "info", f"'{name}' is ignored", origin)
        for name, origin in places.items()
        if origin and _IGNORED.fullmatch(str(name))
    ]


def ignored_files(inventory: Inventory) -> Iterator[Problem]:
    """A misspelt group_vars/cameras.yml leaves its group without variables."""
    for kind, names in (("group", set(inventory.groups)), ("host", {*inventory.hosts, "localhost"})):
        for folder in filter(os.path.isdir, (base / f"{kind}_vars" for base in inventory.folders)):
            for entry in entries_of(folder):
                if (name := owner_of(entry, names)) not in names:
                    message = f"this is not read, since there is no {kind} '{name}'"
                    yield Problem("ignored-setting", "info", message, Origin(str(entry)))
