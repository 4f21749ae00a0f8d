"""Loads an inventory from its sources, with the group_vars and host_vars that belong to it."""

import os
from collections.abc import Sequence
from pathlib import Path

from jetprov.errors import InputError, Origin
from jetprov.inventory.model import Inventory
from jetprov.inventory.sources import files_of, is_host_list, read_hosts
from jetprov.inventory.tree import Tree
from jetprov.inventory.variable_files import load_named_variables
from jetprov.parsing.error_collector import Mistakes

__all__ = ["Inventory", "folder_of", "load_inventory"]


def folder_of(source: Path) -> Path:
    """Where an inventory's variables, relative paths and records are."""
    return source if os.path.isdir(source) else source.parent


def load_inventory(path: Path, playbook_dir: Path | None = None, more: Sequence[Path] = ()) -> Inventory:
    """The sources in `more` add to the first, and override it."""
    mistakes = Mistakes()
    tree = Tree(mistakes)
    files = [file for source in (path, *more) for file in files_of(source)]
    for index, file in enumerate(files):
        with mistakes.collect():
            read_hosts(file, tree, files[:index])
    tree.check_mentions()
    # A playbook may be for `localhost` alone.
    if not (playbook_dir or tree.hosts or mistakes or len(tree.groups) > 2 or tree.groups["all"].variables):
        raise InputError("the inventory is empty", Origin(str(path)), "List the boards in it.")
    memberships = tree.memberships()
    groups = _members(tree, memberships)

    folders = [folder_of(source) for source in (path, *more) if not is_host_list(source)]
    folders += [playbook_dir] if playbook_dir else []
    folders = list({folder.resolve(): folder for folder in folders}.values())
    hosts = {*memberships, "localhost"}
    group_sources = [load_named_variables(folder / "group_vars", groups, mistakes) for folder in folders]
    host_sources = [load_named_variables(folder / "host_vars", hosts, mistakes) for folder in folders]
    mistakes.raise_any()
    inline = {name: group.variables for name, group in tree.groups.items()}
    return Inventory(
        # A folder goes by a name inside it, so that `path.parent` is the inventory's folder in every case.
        path / "hosts" if os.path.isdir(path) else path,
        list(memberships),
        groups,
        memberships,
        [inline, *group_sources],
        [tree.hosts, *host_sources],
        tree.files,
        folders=folders,
    )


def _members(tree: Tree, memberships: dict[str, list[str]]) -> dict[str, list[str]]:
    """A group's own hosts come before those of its children."""
    groups: dict[str, list[str]] = {name: [] for name in tree.groups}
    for host, names in memberships.items():
        for name in names:
            groups[name].append(host)
    for name, group in tree.groups.items():
        if name not in ("all", "ungrouped"):
            groups[name] = list(dict.fromkeys([*group.hosts, *groups[name]]))
    return groups
