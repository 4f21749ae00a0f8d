"""What ansible.cfg adds to the flags: inventories, vault passwords and warnings."""

import os
import sys
from pathlib import Path

from jetprov.cli import flags as groups
from jetprov.inventory.settings import Settings
from jetprov.inventory.sources import is_playbook
from jetprov.parsing.vault_passwords import PROMPT, VaultId


def vault_ids(flags: groups.Vault, settings: Settings, *, ask: bool = True) -> list[VaultId]:
    """Those of the flags first. With `ask` they are read now; a configured file waits until it is needed."""
    named = [VaultId.parse(text) for text in flags.vault_id or ()]
    named += [VaultId(str(path)) for path in flags.vault_password_file or ()]
    if flags.ask_vault_pass or (settings.ask_vault_pass and not named):
        named.append(VaultId(PROMPT))
    configured = [VaultId.parse(text) for text in settings.vault_identity_list if text]
    configured += [VaultId(str(settings.vault_password_file))] if settings.vault_password_file else []
    for one in (*named, *(one for one in configured if one.source == PROMPT)) if ask else ():
        _ = one.password
    return named + configured


def inventories(flags: groups.Boards, first: Path | None, settings: Settings) -> list[Path]:
    """The configured ones, unless the first argument is an inventory."""
    if not first:
        return list(settings.inventory)
    # A lone name that does not exist is reported as the playbook, since the inventory is known.
    is_alone = bool(settings.inventory) and isinstance(flags, groups.Playbook) and not flags.playbook
    if is_alone and (is_playbook(first) or not ("," in str(first) or os.path.exists(first))):
        return list(settings.inventory)
    return []


def warn(settings: Settings) -> None:
    lines = [f"{notice.origin}: {notice.message}. {notice.remedy}".strip() for notice in settings.notices]
    if settings.ignored:
        source = next(iter(settings.ignored.values())).source
        names = (name.partition(".")[2] for name in settings.ignored)
        lines.append(f"{source}: these settings are ignored: {', '.join(names)}")
    for line in lines:
        print(f"warning: {line}", file=sys.stderr)
