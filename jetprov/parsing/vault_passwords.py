"""Vault passwords: where they come from, and those that this process has been given."""

import getpass
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from jetprov.errors import InputError, Origin
from jetprov.parsing.vault import DEFAULT_LABEL, is_encrypted, parse_envelope
from jetprov.redaction import hide

PROMPT = "prompt"

_in_use: list["VaultId"] = []


@dataclass(frozen=True)
class VaultId:
    """`source` is a file, a program that prints the password, or `prompt`."""

    source: str
    label: str = DEFAULT_LABEL

    @classmethod
    def parse(cls, text: str) -> "VaultId":
        """`SOURCE` or `LABEL@SOURCE`, as --vault-id takes it."""
        label, at, source = text.partition("@")
        if at and not re.fullmatch(r"[^\s;]*", label):
            raise InputError("a vault id's label cannot hold spaces or ';'", Origin("--vault-id"))
        return cls(source, label or DEFAULT_LABEL) if at else cls(text)

    @cached_property
    def password(self) -> bytes:
        password = self.ask("Vault password") if self.source == PROMPT else self._read()
        if not password:
            raise InputError("the vault password is empty", Origin(self.source))
        hide(password)
        return password

    def ask(self, prompt: str) -> bytes:
        whose = "" if self.label == DEFAULT_LABEL else f" ({self.label})"
        try:
            return getpass.getpass(f"{prompt}{whose}: ").strip().encode()
        except EOFError:
            remedy = "Run it on a terminal, or use --vault-password-file."
            raise InputError("no vault password was typed", remedy=remedy) from None

    def _read(self) -> bytes:
        path, origin = Path(self.source).expanduser(), Origin(self.source)
        try:
            if not (os.path.isfile(path) and os.access(path, os.X_OK)):
                return path.read_bytes().strip()
            # A program named NAME-client serves several ids, and is told which.
            asked = ["--vault-id", self.label] if path.stem.endswith("-client") else []
            done = subprocess.run([path.absolute(), *asked], stdout=subprocess.PIPE, check=False)
        except OSError as error:
            remedy = "Give a file that holds the password and is not executable, or a program that prints it."
            raise InputError(f"cannot get the vault password: {error.strerror}", origin, remedy) from None
        if done.returncode:
            raise InputError(f"the vault password's program exited with {done.returncode}", origin)
        return done.stdout.strip(b"\r\n")


def use_vault_ids(ids: Sequence[VaultId]) -> None:
    _in_use[:] = ids
    _decrypted.cache_clear()


def decrypt(data: bytes, origin: Origin | None) -> bytes:
    """The caller says which parts of the result are secrets."""
    return _decrypted(data, origin)


def open_secret_file(path: Path) -> bytes | None:
    """What an encrypted file holds, which is a secret from here on. None for any other file."""
    with path.open("rb") as file:
        if not is_encrypted(start := file.read(32)):
            return None
        plain = decrypt(start + file.read(), Origin(str(path), 1))
    if b"\0" not in plain:
        hide(plain)
    return plain


@lru_cache(maxsize=256)
def _decrypted(data: bytes, origin: Origin | None) -> bytes:
    envelope = parse_envelope(data, origin)
    # As in Ansible, a label only says which password to try first.
    ids = sorted(_in_use, key=lambda one: one.label != envelope.label)
    return envelope.open_with_any((one.password for one in ids), origin)[0]
