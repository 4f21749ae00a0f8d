"""`--shard K/N`: a host's shard follows from its name alone, so adding a host moves no other."""

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

from jetprov.errors import InputError, Origin

MOST_SHARDS = 10_000


class Shard(NamedTuple):
    number: int
    of: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS:
            remedy = f"Write K/N, such as 2/8. K counts from 1 to N, and N is at most {MOST_SHARDS}."
            raise InputError(f"'{text}' is not a shard", Origin("--shard"), remedy)
        return cls(int(match[1]), int(match[2]))

    def holds(self, host: str) -> bool:
        return shard_of(host, self.of) == self.number


def shard_of(host: str, shards: int) -> int:
    """Lamping and Veach's jump hash: one more shard takes its share from each, and nothing else moves.

    Histories are kept by shard, so what this returns must never change.
    """
    state = int.from_bytes(_digest(host)[:8], "big")
    number, following = 0, 0
    while following < shards:
        number = following
        state = (state * 2862933555777941757 + 1) % 2**64
        following = ((number + 1) << 31) // ((state >> 33) + 1)
    return number + 1


def fingerprint(hosts: Iterable[str]) -> str:
    """The same for the same hosts, in any order."""
    return _digest("\0".join(sorted(hosts))).hex()[:16]


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
