"""Decides which tasks go to the user's own Ansible."""

from collections.abc import Collection, Sequence

from jetprov.bridge import installations
from jetprov.bridge.installations import ModuleInfo
from jetprov.errors import InputError
from jetprov.parsing.error_collector import suggest
from jetprov.parsing.values import Map
from jetprov.playbook.actions import without_prefix

# The keyword, and the argument under which the bridge gets it.
UNDO_FILES = "undo_files"
# The bridge also gets these: the task has a `failed_when`, and it has `check_mode: true`.
OWN_VERDICT, ONLY_CHECKS = "_has_failed_when", "_only_checks"
# These act on the run or the inventory, log in a second time, or would stop a board without --allow-reboot.
_NEVER = frozenset(
    "add_host assert async_status debug fail fetch gather_facts group_by include_vars meta pause reboot "  # noqa: SIM905
    "set_fact set_stats setup shutdown synchronize wait_for_connection".split()
)


def native_name(name: str) -> str:
    """What jetprov would call the module of Ansible's that has this full name."""
    return "" if name.startswith("ansible.legacy.") else without_prefix(name)


def is_overridden(key: str) -> bool:
    return not key.startswith(("ansible.builtin.", "jetprov.")) and installations.has_own_module(
        key.removeprefix("ansible.legacy.")
    )


def may_be_bridged(key: str) -> bool:
    return is_overridden(key) or not (
        without_prefix(key) in _NEVER or key.startswith(("jetson_", "jetprov."))
    )


def find(key: str, collections: Sequence[str]) -> ModuleInfo | None:
    return installations.find_module(key, collections) if may_be_bridged(key) else None


def for_arguments(key: str, unknown: Collection[str]) -> ModuleInfo | None:
    """Ansible's module, if it has all the arguments that jetprov's own lacks."""
    info = find(key, ()) if unknown else None
    return info if info and set(unknown) <= set(info.options) else None


def check_names(given: Map, info: ModuleInfo) -> None:
    """A module may take more than it documents, so only a near miss is refused before it runs."""
    for name in given:
        if name not in info.options and (remedy := suggest(str(name), info.options)):
            raise InputError(f"{info.name}: unknown argument '{name}'", given.key_origin(name), remedy)
