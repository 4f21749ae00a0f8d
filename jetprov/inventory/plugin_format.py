"""A source that only Ansible can read, such as a plugin's settings or TOML. `ansible-inventory` lists it."""

import os
from collections.abc import Sequence
from pathlib import Path

from jetprov.bridge import installations
from jetprov.errors import InputError, Origin
from jetprov.inventory.program_format import add_listing, printed_by
from jetprov.inventory.tree import Tree
from jetprov.parsing.values import Map

# jetprov reads group_vars and host_vars itself, and a source that cannot be read must not pass for empty.
_SETTINGS = {
    "ANSIBLE_VARS_ENABLED": "",
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
    "PYTHONWARNINGS": "ignore",
}


def read_with_ansible(path: Path, tree: Tree, origin: Origin, builds_on: Sequence[Path]) -> None:
    """`builds_on` are the earlier sources, for a plugin that groups their hosts. Only its additions count."""
    if not (ansibles := installations.available()):
        raise InputError("only Ansible can read an inventory plugin, or TOML", origin, installations.INSTALL)
    program = Path(ansibles[0].program).with_name("ansible-inventory")

    def listing(sources: Sequence[Path]) -> Map:
        command = [str(program), "--list", "--export", *(f"--inventory={source}" for source in sources)]
        return printed_by(
            command, "Ansible, given this inventory plugin or TOML,", origin, os.environ | _SETTINGS
        )

    whole = listing([*builds_on, path])
    known = listing(builds_on) if builds_on else Map()
    for name, group in whole.items():
        if name != "_meta":
            _drop_known(group.get("vars", {}), known.get(name, {}).get("vars", {}))
    for host, variables in whole["_meta"]["hostvars"].items():
        _drop_known(variables, known.get("_meta", {}).get("hostvars", {}).get(host, {}))
    add_listing(whole, tree, origin, lambda _: None)


def _drop_known(variables: dict[str, object], known: dict[str, object]) -> None:
    for name in [name for name in variables if name in known and known[name] == variables[name]]:
        del variables[name]
