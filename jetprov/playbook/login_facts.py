"""Finds where a play with `become` reads a fact that is root's in Ansible, and the login's here."""

import re
from collections.abc import Iterator, Mapping

from jetprov.errors import InputError, Origin
from jetprov.inventory.model import Inventory
from jetprov.parsing.values import origin_of
from jetprov.playbook.model import Playbook
from jetprov.playbook.typos import definitions_in, sources_in

_PART = r"""(?:\.|\[['"])"""
_FACT = re.compile(
    rf"""\bansible_(?:facts{_PART})?(user_(?:id|uid|gid|gecos|dir|shell)\b"""
    rf"""|env(?:['"]\])?{_PART}(?:HOME|USER|LOGNAME|SUDO_\w+))"""
)
_REMEDY = "Write /root or root if that is meant."


def login_facts_under_become(
    playbook: Playbook, inventory: Inventory, extra_vars: Mapping[str, object]
) -> Iterator[InputError]:
    shared = [*inventory.definitions(), extra_vars]
    becomes = any(variables.get("ansible_become") for variables in shared)
    plays = [
        play for play in playbook.plays if becomes or play.become or play.variables.get("ansible_become")
    ]
    for source in sources_in(plays, [*shared, *definitions_in(plays)]) if plays else ():
        if found := _FACT.search(source):
            origin = origin_of(source)
            if origin and not origin.line:
                origin = Origin(origin.source, source.count("\n", 0, found.start()) + 1)
            name = ".".join(re.findall(r"\w+", found[1]))
            message = f"ansible_{name} is the login's, where under a play's `become` Ansible gives root's"
            yield InputError(message, origin, "Write ansible_user." if "SUDO_" in name else _REMEDY)
