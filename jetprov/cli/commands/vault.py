"""`jetprov vault`: files and values in Ansible Vault's format."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from jetprov.cli import flags

app = typer.Typer(no_args_is_help=True, help="Encrypt and decrypt secrets, as ansible-vault does.")

File = Annotated[Path, Argument(show_default=False)]
Files = Annotated[list[Path], Argument(help="`-` is standard input.", show_default=False)]
Output = Annotated[Path | None, Option(help="Write here, or to standard output for `-`. For one file.")]
EncryptId = Annotated[str | None, Option(help="Of several vault ids, the label of the one to encrypt with.")]


def _do(context: typer.Context, action: str) -> None:
    from jetprov.cli.run import vault

    getattr(vault, action)(context.params)


@app.command()
@flags.taking(flags.VAULT)
def encrypt(
    context: typer.Context, files: Files, output: Output = None, encrypt_vault_id: EncryptId = None
) -> None:
    """Encrypt files in place.

    Example: jetprov vault encrypt group_vars/all/vault.yml
    """
    _do(context, "encrypt_files")


@app.command()
@flags.taking(flags.VAULT)
def decrypt(context: typer.Context, files: Files, output: Output = None) -> None:
    """Decrypt files in place.

    Example: jetprov vault decrypt --vault-password-file ~/.vault-pass files/device.key
    """
    _do(context, "decrypt_files")


@app.command()
@flags.taking(flags.VAULT)
def view(context: typer.Context, files: Files) -> None:
    """Print what encrypted files hold.

    Example: jetprov vault view group_vars/all/vault.yml
    """
    _do(context, "view")


@app.command()
@flags.taking(flags.VAULT)
def edit(context: typer.Context, file: File) -> None:
    """Change an encrypted file in $EDITOR.

    Example: jetprov vault edit group_vars/all/vault.yml
    """
    _do(context, "edit")


@app.command()
@flags.taking(flags.VAULT)
def create(context: typer.Context, file: File, encrypt_vault_id: EncryptId = None) -> None:
    """Write a new encrypted file in $EDITOR.

    Example: jetprov vault create --vault-id prod@prompt group_vars/prod/vault.yml
    """
    _do(context, "create")


@app.command()
@flags.taking(flags.VAULT)
def rekey(
    context: typer.Context,
    files: Files,
    new_vault_id: Annotated[str | None, Option(help="The new password, as --vault-id takes it.")] = None,
    new_vault_password_file: Annotated[Path | None, Option(help="A file with the new password.")] = None,
) -> None:
    """Give encrypted files a new password.

    Example: jetprov vault rekey --new-vault-password-file new-pass group_vars/*/vault.yml
    """
    _do(context, "rekey")


@app.command("encrypt_string")
@flags.taking(flags.VAULT)
def encrypt_string(
    context: typer.Context,
    text: Annotated[
        str | None, Argument(help="Best left out, since others can read a command line: type or pipe it.")
    ] = None,
    name: Annotated[str | None, Option("-n", "--name", "--stdin-name", help="The variable's name.")] = None,
    encrypt_vault_id: EncryptId = None,
) -> None:
    """Print an encrypted value, to paste into YAML.

    Example: jetprov vault encrypt_string --name ansible_become_password >> group_vars/all.yml
    """
    _do(context, "encrypt_string")
