"""`jetprov vault`: files and values in Ansible Vault's format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jetprov.cli import flags
from jetprov.cli.app import App

File = Annotated[Path, Argument(show_default=False)]
Files = Annotated[list[Path], Argument(help="`-` is standard input.", show_default=False)]
Output = Annotated[Path | None, Option(help="Write here, or to standard output for `-`. For one file.")]


@dataclass(kw_only=True, eq=False, repr=False)
class Encrypting(flags.Vault):
    encrypt_vault_id: Annotated[
        str | None, Option(help="Of several vault ids, the label of the one to encrypt with.")
    ] = None


@dataclass(kw_only=True, eq=False, repr=False)
class Encrypt(flags.Command, Encrypting):
    """Encrypt files in place.

    Example: jetprov vault encrypt group_vars/all/vault.yml
    """

    work = "vault:encrypt_files"

    files: Files
    output: Output = None


@dataclass(kw_only=True, eq=False, repr=False)
class Decrypt(flags.Command, flags.Vault):
    """Decrypt files in place.

    Example: jetprov vault decrypt --vault-password-file ~/.vault-pass files/device.key
    """

    work = "vault:decrypt_files"

    files: Files
    output: Output = None


@dataclass(kw_only=True, eq=False, repr=False)
class View(flags.Command, flags.Vault):
    """Print what encrypted files hold.

    Example: jetprov vault view group_vars/all/vault.yml
    """

    work = "vault:view"

    files: Files


@dataclass(kw_only=True, eq=False, repr=False)
class Edit(flags.Command, flags.Vault):
    """Change an encrypted file in $EDITOR.

    Example: jetprov vault edit group_vars/all/vault.yml
    """

    work = "vault:edit"

    file: File


@dataclass(kw_only=True, eq=False, repr=False)
class Create(flags.Command, Encrypting):
    """Write a new encrypted file in $EDITOR.

    Example: jetprov vault create --vault-id prod@prompt group_vars/prod/vault.yml
    """

    work = "vault:create"

    file: File


@dataclass(kw_only=True, eq=False, repr=False)
class Rekey(flags.Command, flags.Vault):
    """Give encrypted files a new password.

    Example: jetprov vault rekey --new-vault-password-file new-pass group_vars/*/vault.yml
    """

    work = "vault:rekey"

    files: Files
    new_vault_id: Annotated[str | None, Option(help="The new password, as --vault-id takes it.")] = None
    new_vault_password_file: Annotated[Path | None, Option(help="A file with the new password.")] = None


@dataclass(kw_only=True, eq=False, repr=False)
class EncryptString(flags.Command, Encrypting):
    """Print an encrypted value, to paste into YAML.

    Example: jetprov vault encrypt_string --name ansible_become_password >> group_vars/all.yml
    """

    work = "vault:encrypt_string"

    text: Annotated[
        str | None, Argument(help="Best left out, since others can read a command line: type or pipe it.")
    ] = None
    name: Annotated[str | None, Option("-n", "--name", "--stdin-name", help="The variable's name.")] = None


app = App("Encrypt and decrypt secrets, as ansible-vault does.")
app.add(Encrypt, Decrypt, View, Edit, Create, Rekey)
app.add(EncryptString, name="encrypt_string")
