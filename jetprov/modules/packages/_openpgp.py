"""Public keys as apt keeps them: enough of OpenPGP (RFC 4880) to tell keys apart. It verifies nothing."""

import base64
import binascii
import hashlib
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jetprov.errors import JetprovError

_SIGNATURE, _PUBLIC_KEY, _TRUST, _SUBKEY = 2, 6, 12, 14
_BEGIN, _END = (f"-----{word} PGP PUBLIC KEY BLOCK-----" for word in ("BEGIN", "END"))
# Headers hold a colon and the checksum starts with `=`.
_BASE64_LINE = re.compile(rb"[A-Za-z0-9+/]+=*")


@dataclass(frozen=True)
class Key:
    # Its own first, then those of its subkeys.
    fingerprints: Sequence[str]
    packets: frozenset[tuple[int, bytes]]
    data: bytes

    @property
    def fingerprint(self) -> str:
        return self.fingerprints[0]

    def is_called(self, key_id: str) -> bool:
        return any(fingerprint.endswith(key_id) for fingerprint in self.fingerprints)


def parse_keys(data: bytes, what: str) -> list[Key]:
    """From a keyring or an export, binary or in armour."""
    groups: list[list[tuple[int, bytes, bytes]]] = []
    try:
        for packet in _packets(_unarmoured(data) if _BEGIN.encode() in data else data):
            if packet[0] == _PUBLIC_KEY:
                groups.append([])
            groups[-1].append(packet)
    except (IndexError, ValueError, OverflowError, binascii.Error):
        raise JetprovError(f"{what} is not an OpenPGP public key: it starts with {data[:20]!r}") from None
    return [
        Key(
            [_fingerprint(body) for tag, body, _ in group if tag in (_PUBLIC_KEY, _SUBKEY)],
            frozenset((tag, body) for tag, body, _ in group if tag != _TRUST),
            b"".join(whole for _, _, whole in group),
        )
        for group in groups
    ]


def merged(old: Key, new: Key) -> Key:
    """Two copies of a key as one, so that the staler cannot take away a later expiry or a revocation."""
    # The key, each name and each subkey, with the signatures that follow it.
    parts: dict[tuple[int, bytes], dict[bytes, bytes]] = {}
    part: dict[bytes, bytes] = {}
    for tag, body, whole in _packets(old.data + new.data):
        if tag not in (_SIGNATURE, _TRUST):
            part = parts.setdefault((tag, body), {})
        if tag != _TRUST:
            part.setdefault(body, whole)
    heads = sorted(parts, key=lambda head: head[0] == _SUBKEY)
    return parse_keys(b"".join(whole for head in heads for whole in parts[head].values()), "the key")[0]


def keyring(keys: Sequence[Key], *, armoured: bool) -> bytes:
    data = b"".join(key.data for key in keys)
    if not armoured or not data:
        return data
    return "\n".join([_BEGIN, "", *textwrap.wrap(base64.b64encode(data).decode(), 64), _END, ""]).encode()


def _unarmoured(data: bytes) -> bytes:
    blocks = [part.partition(_END.encode())[0] for part in data.split(_BEGIN.encode())[1:]]
    lines = ([line.strip() for line in block.splitlines()] for block in blocks)
    return b"".join(base64.b64decode(b"".join(filter(_BASE64_LINE.fullmatch, each))) for each in lines)


def _packets(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each one's tag, its body, and the whole of it."""
    start = 0
    while start < len(data):
        first, second = data[start], data[start + 1]
        if first < 0xC0:
            tag, head = first >> 2 & 15, 1 + (1, 2, 4)[first & 3]
            size = int.from_bytes(data[start + 1 : start + head], "big")
        elif second < 192:
            tag, head, size = first & 63, 2, second
        elif second < 224:
            tag, head, size = first & 63, 3, ((second - 192) << 8) + data[start + 2] + 192
        else:
            tag, head, size = first & 63, 6, int.from_bytes(data[start + 2 : start + 6], "big")
        end = start + head + size
        if first < 0x80 or end > len(data) or (tag in (_PUBLIC_KEY, _SUBKEY) and size > 0xFFFF):
            raise ValueError
        yield tag, data[start + head : end], data[start:end]
        start = end


def _fingerprint(body: bytes) -> str:
    return hashlib.sha1(b"\x99" + len(body).to_bytes(2, "big") + body).hexdigest().upper()
