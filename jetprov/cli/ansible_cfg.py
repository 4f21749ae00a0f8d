"""Completes a command's flags from ansible.cfg, and gets the vault passwords before anything is read."""

import os
import sys
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

from jetprov.errors import Origin
from jetprov.inventory.patterns import limit_from
from jetprov.inventory.settings import Settings, load_settings
from jetprov.inventory.sources import is_playbook
from jetprov.parsing.error_collector import not_supported
from jetprov.parsing.vault_passwords import PROMPT, VaultId, use_vault_ids

_FORKS = 50


def complete(flags: MutableMapping[str, Any], *, warn: bool) -> None:
    """A flag wins over the environment, and that over the file."""
    flags["settings"] = settings = load_settings()
    if warn:
        _warn(settings)
    if flags.get("become_method") not in (None, "sudo"):
        raise not_supported("a method other than sudo", Origin("--become-method"))
    flags["vault_ids"] = vault_ids(flags, settings)
    use_vault_ids(flags["vault_ids"])
    inventories = list(flags.get("inventory_flag") or ())
    if not inventories and settings.inventory and "inventory" in flags and _lacks_inventory(flags):
        inventories = list(settings.inventory)
    flags["inventory_flag"], *flags["more_inventories"] = inventories or [None]
    flags["limit"] = flags.get("limit") and limit_from(flags["limit"])
    configured = {
        "forks": settings.forks or _FORKS,
        "user": settings.remote_user,
        "private_key": settings.private_key_file,
        "ask_pass": settings.ask_pass,
        "ask_become_pass": settings.become_ask_pass,
        "accept_new_host_keys": not settings.host_key_checking,
    }
    flags.update({name: flags.get(name) or value for name, value in configured.items()})


def options_of(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of Options that `complete` has prepared."""
    settings: Settings = flags.get("settings") or Settings()
    variables = {
        "ansible_connection": flags.get("connection"),
        "ansible_managed": settings.ansible_managed,
        "ansible_ssh_args": settings.ssh_args,
        "ansible_ssh_common_args": flags.get("ssh_common_args") or settings.ssh_common_args,
        "ansible_ssh_extra_args": flags.get("ssh_extra_args") or settings.ssh_extra_args,
        # The spelling that loses to the other, if an inventory has that.
        "ansible_ssh_port": settings.remote_port,
        "ansible_timeout": flags.get("connect_timeout") or settings.timeout,
    }
    return {
        "settings": settings,
        "vault_ids": flags.get("vault_ids", ()),
        "more_inventories": [Path(source) for source in flags.get("more_inventories", ())],
        "become": bool(flags.get("become")) or settings.become,
        "become_user": flags.get("become_user") or settings.become_user,
        "default_variables": {name: value for name, value in variables.items() if value is not None},
    }


def vault_ids(flags: Mapping[str, Any], settings: Settings | None, *, ask: bool = True) -> list[VaultId]:
    """Those of the flags first. With `ask` they are read now; a configured file waits until it is needed."""
    settings = settings or Settings()
    named = [VaultId.parse(text) for text in flags.get("vault_id") or ()]
    named += [VaultId(str(path)) for path in flags.get("vault_password_file") or ()]
    if flags.get("ask_vault_pass") or (settings.ask_vault_pass and not named):
        named.append(VaultId(PROMPT))
    configured = [VaultId.parse(text) for text in settings.vault_identity_list if text]
    configured += [VaultId(str(settings.vault_password_file))] if settings.vault_password_file else []
    for one in (*named, *(one for one in configured if one.source == PROMPT)) if ask else ():
        _ = one.password
    return named + configured


def _lacks_inventory(flags: Mapping[str, Any]) -> bool:
    if not (first := flags["inventory"]):
        return True
    # A lone name that does not exist is reported as the playbook, since the inventory is known.
    alone = "playbook" in flags and not flags["playbook"]
    return alone and (is_playbook(Path(first)) or not ("," in str(first) or os.path.exists(first)))


def _warn(settings: Settings) -> None:
    lines = [f"{notice.origin}: {notice.message}. {notice.remedy}".strip() for notice in settings.notices]
    if settings.ignored:
        source = next(iter(settings.ignored.values())).source
        names = (name.partition(".")[2] for name in settings.ignored)
        lines.append(f"{source}: these settings are ignored: {', '.join(names)}")
    for line in lines:
        print(f"warning: {line}", file=sys.stderr)
