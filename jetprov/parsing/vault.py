"""Ansible Vault's format, versions 1.1 and 1.2: AES-256-CTR and HMAC-SHA256 under keys from PBKDF2."""

import hashlib
import hmac
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from jetprov.errors import InputError, Origin

MAGIC = b"$ANSIBLE_VAULT;"
DEFAULT_LABEL = "default"

_BOM = b"\xef\xbb\xbf"
_ROUNDS = 10_000
_BLOCK = 16
_COLUMNS = 80


class WrongPassword(InputError):
    """No password that was given opens the text."""


@dataclass(frozen=True)
class Envelope:
    label: str
    salt: bytes
    signature: bytes
    ciphertext: bytes

    def open(self, password: bytes) -> bytes | None:
        """None if the password is wrong or the text was altered: the format cannot tell which."""
        cipher, signing_key = _keys(password, self.salt)
        if not hmac.compare_digest(hmac.digest(signing_key, self.ciphertext, "sha256"), self.signature):
            return None
        unpadder = _padding().unpadder()
        try:
            return bytes(unpadder.update(cipher.decryptor().update(self.ciphertext)) + unpadder.finalize())
        except ValueError:
            return None

    def open_with_any(self, passwords: Iterable[bytes], origin: Origin | None) -> tuple[bytes, bytes]:
        """The plain text, and the password that gave it."""
        tried = False
        for password in passwords:
            tried = True
            if (plain := self.open(password)) is not None:
                return plain, password
        whose = "" if self.label == DEFAULT_LABEL else f" for the id '{self.label}'"
        if tried:
            remedy = "Check the password. Encrypted text that has been edited fails in the same way."
            raise WrongPassword(f"no vault password that was given opens this text{whose}", origin, remedy)
        remedy = "Give it with --ask-vault-pass, --vault-password-file or --vault-id."
        raise WrongPassword(f"this is encrypted, and needs the vault password{whose}", origin, remedy)


def is_encrypted(data: bytes) -> bool:
    return data.removeprefix(_BOM).startswith(MAGIC)


def parse_envelope(data: bytes, origin: Origin | None) -> Envelope:
    # By words, since `!vault >` folds the lines into one.
    header, *lines = data.removeprefix(_BOM).split() or [b""]
    if not is_encrypted(header):
        remedy = "Make the value with 'jetprov vault encrypt_string', and paste all of it."
        raise InputError("encrypted text starts with $ANSIBLE_VAULT;", origin, remedy)
    _, version, cipher, label, *_ = *header.decode(errors="replace").split(";"), "", ""
    if version not in ("1.1", "1.2") or cipher != "AES256":
        raise InputError("only the vault formats 1.1 and 1.2, with AES256, are supported", origin)
    try:
        fields = bytes.fromhex(b"".join(lines).decode()).decode().split("\n")
        salt, signature, ciphertext = map(bytes.fromhex, fields)
        if not ciphertext or len(ciphertext) % _BLOCK:
            raise ValueError
    except ValueError:
        remedy = "Look for lines that were cut off or merged, or restore it from version control."
        raise InputError("the encrypted text is damaged", origin, remedy) from None
    return Envelope(label or DEFAULT_LABEL, salt, signature, ciphertext)


def encrypt(plain: bytes, password: bytes, label: str = DEFAULT_LABEL) -> bytes:
    salt = os.urandom(32)
    cipher, signing_key = _keys(password, salt)
    padder = _padding().padder()
    ciphertext = cipher.encryptor().update(padder.update(plain) + padder.finalize())
    fields = (salt, hmac.digest(signing_key, ciphertext, "sha256"), ciphertext)
    body = "\n".join(field.hex() for field in fields).encode().hex()
    header = "1.1;AES256" if label == DEFAULT_LABEL else f"1.2;AES256;{label}"
    lines = (body[start : start + _COLUMNS] for start in range(0, len(body), _COLUMNS))
    return MAGIC + "\n".join([header, *lines, ""]).encode()


def _padding() -> Any:
    from cryptography.hazmat.primitives.padding import PKCS7

    return PKCS7(_BLOCK * 8)


def _keys(password: bytes, salt: bytes) -> tuple[Any, bytes]:
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    keys = hashlib.pbkdf2_hmac("sha256", password, salt, _ROUNDS, 80)
    return Cipher(algorithms.AES(keys[:32]), modes.CTR(keys[64:])), keys[32:64]
