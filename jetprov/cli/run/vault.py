"""The work of `jetprov vault`. All files are read and checked before the first is replaced."""

import getpass
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from jetprov.cli.ansible_cfg import vault_ids
from jetprov.cli.commands import vault
from jetprov.cli.flags import Vault
from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.files import replacing
from jetprov.inventory.settings import Settings, load_settings
from jetprov.parsing.vault import encrypt, is_encrypted, parse_envelope
from jetprov.parsing.vault_passwords import PROMPT, VaultId

_STREAM = Path("-")
# In memory, so that what an editor writes never reaches a disk.
_MEMORY = "/dev/shm"
_MUST_WAIT = "An editor that opens a window has to wait for it, as `code --wait` does."


class _Opened(NamedTuple):
    path: Path
    data: bytes
    plain: bytes
    password: bytes
    label: str


def encrypt_files(flags: vault.Encrypt) -> None:
    contents = {path: _read(path) for path in _files(flags)}
    for path, data in contents.items():
        if is_encrypted(data):
            raise InputError("the file is encrypted already", Origin(str(path)))
    key = _key_to_encrypt(flags)
    _write_all({flags.output or path: encrypt(data, *key) for path, data in contents.items()}, flags)


def decrypt_files(flags: vault.Decrypt) -> None:
    files = _open(_files(flags), flags)
    _write_all({flags.output or file.path: file.plain for file in files}, flags)


def view(flags: vault.View) -> None:
    for file in _open(flags.files, flags):
        _write(_STREAM, file.plain)


def edit(flags: vault.Edit) -> None:
    (file,) = _open([flags.file], flags)
    _check_writable(file.path)
    if (plain := _edited(file.path, file.plain)) == file.plain:
        print(f"{file.path} is unchanged. {_MUST_WAIT}", file=sys.stderr)
    else:
        _save_edit(file.path, file.data, encrypt(plain, file.password, file.label))


def create(flags: vault.Create) -> None:
    if os.path.lexists(path := flags.file):
        raise InputError("the file exists", Origin(str(path)), "Use 'jetprov vault edit' or 'encrypt'.")
    key = _key_to_encrypt(flags)
    with _about(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    _check_writable(path)
    if not (plain := _edited(path, b"")):
        print(f"{path} is empty. {_MUST_WAIT}", file=sys.stderr)
    _save_edit(path, None, encrypt(plain, *key))


def rekey(flags: vault.Rekey) -> None:
    named, file = flags.new_vault_id, flags.new_vault_password_file
    if named and file:
        raise InputError("two new passwords were given", remedy="Leave one out.")
    files = _open(flags.files, flags)
    new = VaultId.parse(named) if named else VaultId(str(file or PROMPT))
    password = _new_password(new)
    sealed = {one.path: encrypt(one.plain, password, new.label if named else one.label) for one in files}
    _write_all(sealed, flags)


def encrypt_string(flags: vault.EncryptString) -> None:
    key = _key_to_encrypt(flags)
    if flags.text is not None and flags.text != "-":
        plain = os.fsencode(flags.text)
    else:
        plain = getpass.getpass("Text to encrypt: ").encode() if sys.stdin.isatty() else _read(_STREAM)
    if not plain:
        raise InputError("there is nothing to encrypt", remedy="Type the text, or pipe it in.")
    if plain.count(b"\n") == 1 and plain.endswith(b"\n"):
        print("warning: the value ends in a newline; printf or `echo -n` leaves that out", file=sys.stderr)
    head = f"{flags.name}: " if flags.name else ""
    print(f"{head}!vault |\n{textwrap.indent(encrypt(plain, *key).decode(), ' ' * 10)}", end="")


def _files(flags: vault.Encrypt | vault.Decrypt) -> list[Path]:
    if flags.output and len(flags.files) > 1:
        raise InputError("--output is for one file")
    return flags.files


def _ids(flags: Vault) -> list[VaultId]:
    return vault_ids(flags, load_settings(), ask=False) or [VaultId(PROMPT)]


def _key_to_encrypt(flags: vault.Encrypting) -> tuple[bytes, str]:
    # A flag wins over ansible.cfg.
    named = flags.vault_id or flags.vault_password_file or flags.ask_vault_pass
    ids = vault_ids(flags, Settings(), ask=False) if named and not flags.encrypt_vault_id else _ids(flags)
    if label := flags.encrypt_vault_id:
        labels = [one.label for one in ids]
        if label not in labels:
            raise InputError(f"no vault id has the label '{label}'", None, did_you_mean(label, labels))
        ids = [ids[labels.index(label)]]
    if len(set(ids)) > 1:
        raise InputError("several vault passwords were given", remedy="Choose one with --encrypt-vault-id.")
    return _new_password(ids[0]), ids[0].label


def _new_password(vault_id: VaultId) -> bytes:
    if vault_id.source != PROMPT:
        return vault_id.password
    password = vault_id.ask("New vault password")
    if not password or password != vault_id.ask("The same again"):
        raise InputError("the two passwords differ" if password else "the vault password is empty")
    return password


def _open(paths: Sequence[Path], flags: Vault) -> list[_Opened]:
    ids, opened = _ids(flags), []
    for path in paths:
        data, origin = _read(path), Origin(str(path))
        if not is_encrypted(data):
            raise InputError("the file is not encrypted", origin)
        envelope = parse_envelope(data, origin)
        likely_first = sorted(ids, key=lambda one: one.label != envelope.label)
        plain, password = envelope.open_with_any((one.password for one in likely_first), origin)
        opened.append(_Opened(path, data, plain, password, envelope.label))
    return opened


def _edited(path: Path, plain: bytes) -> bytes:
    """In a folder of its own, so that the editor's backups go with it, even when the terminal does."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    # Ctrl-C is the editor's key, and must not cost what has been typed.
    signal.signal(signal.SIGINT, lambda *_: None)
    place = _MEMORY if os.access(_MEMORY, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="jetprov-vault-", dir=place) as folder:
        copy = Path(folder, path.name)
        copy.touch(0o600)
        copy.write_bytes(plain)
        code = subprocess.run(f"{editor} {shlex.quote(str(copy))}", shell=True, check=False).returncode
        if code:
            raise InputError(f"the editor exited with {code}, so nothing was saved", remedy="Check $EDITOR.")
        return _read(copy)


def _save_edit(path: Path, before: bytes | None, data: bytes) -> None:
    if (_read(path) if path.exists() else None) == before:
        _write(path, data)
        return
    # Neither inventories nor folders of variables read a name that ends in ~.
    _write(beside := path.with_name(f"{path.name}.{os.getpid()}~"), data)
    remedy = f"It was left alone. Your version is in {beside}, encrypted."
    raise InputError("the file has changed while you were editing it", Origin(str(path)), remedy)


def _write_all(contents: Mapping[Path, bytes], flags: Vault) -> None:
    passwords = {Path(one.source).expanduser().resolve() for one in _ids(flags) if one.source != PROMPT}
    for path in contents:
        if path.resolve() in passwords:
            remedy = "Leave it out: without it, nothing could be decrypted."
            raise InputError("this file holds the vault password", Origin(str(path)), remedy)
        _check_writable(path)
    for path, data in contents.items():
        _write(path, data)


def _check_writable(path: Path) -> None:
    if not _is_stream(path) and not os.access(path.resolve().parent, os.W_OK):
        raise InputError("cannot write to the folder of this file", Origin(str(path)))


def _is_stream(path: Path) -> bool:
    return path == _STREAM or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def _about(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot use the file: {error.strerror}", Origin(str(path))) from None


def _read(path: Path) -> bytes:
    with _about(path):
        return sys.stdin.buffer.read() if path == _STREAM else path.read_bytes()


def _write(path: Path, data: bytes) -> None:
    """Whole or not at all. A link stays a link."""
    with _about(path):
        if path == _STREAM:
            sys.stdout.buffer.write(data)
        elif _is_stream(path):
            path.write_bytes(data)
        else:
            with replacing(path.resolve(), 0o600) as aside:
                aside.write_bytes(data)
                if path.exists():
                    _inherit(path, aside, is_sealed=is_encrypted(data))


def _inherit(old: Path, new: Path, *, is_sealed: bool) -> None:
    """Whoever could read a vault, such as a nightly job, still can. Anything else is its owner's alone."""
    status = old.stat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(PermissionError):
            os.chown(new, *owner)
    if is_sealed and is_encrypted(old.read_bytes()):
        new.chmod(status.st_mode & 0o777)
