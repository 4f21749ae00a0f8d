"""The index that a board's ComputeCache needs once entries are added. What did not parse is left alone."""

from collections.abc import Mapping
from dataclasses import dataclass

from jetprov.cuda import compute_cache
from jetprov.cuda.compute_cache import (
    HEADER_SIZE,
    INDEX,
    KNOWN_VERSION,
    Damaged,
    Index,
    indexed_size,
    key_hash,
)
from jetprov.errors import JetprovError
from jetprov.facts.onboard_calls import fetch
from jetprov.modules.jetson.compute_cache._sources import Cargo
from jetprov.remote.reader import Reader
from jetprov.remote.reads import FileInfo, ReadBytes, Tree

_LARGEST_INDEX = 16 << 20


@dataclass(frozen=True)
class BoardCache:
    root: str
    contents: Mapping[str, FileInfo]
    index: bytes
    # How its entries begin. Empty where the index is valid for them.
    headers: Mapping[str, bytes]

    @classmethod
    def read(cls, board: Reader, root: str) -> "BoardCache":
        tree, index_file = board.ask(Tree(root)), board.ask(ReadBytes(f"{root}/{INDEX}", _LARGEST_INDEX))
        contents = tree.value
        for name, found in contents.items():
            if found.kind in ("link", "special"):
                raise JetprovError(
                    f"{root}/{name} is a {found.kind}, which a cache never holds", "Remove it."
                )
        index = index_file.value or b""
        entries = [name for name, found in contents.items() if found.kind == "file" and key_hash(name)]
        parsed = _parsed(index)
        doubted = [] if parsed and parsed.version == KNOWN_VERSION else entries
        headers = fetch(board, [(f"{root}/{name}", 0, HEADER_SIZE) for name in doubted])
        # An index with another version word than all of its entries is as invalid as one of garbage.
        if parsed and parsed.version in map(_version, headers):
            return cls(root, contents, index, {})
        return cls(root, contents, index, dict(zip(doubted, headers, strict=True)))

    def index_with(self, cargo: Cargo, intact: bool) -> bytes:
        """The board's own bytes where they will do: the driver rewrites them at every miss."""
        version = cargo.version
        if version is None:
            if self.index not in (b"", cargo.own_index) and not intact:
                raise JetprovError(
                    "the cache has an unknown format, so it cannot be merged with the one on the board",
                    f"Remove {self.root} first.",
                )
            return self.index or cargo.own_index
        found = None if self.headers else _parsed(self.index)
        versions = {found.version} if found and found.sizes else set(self._versions(cargo))
        if foreign := versions - {version}:
            raise JetprovError(
                f"the board's cache has format {min(foreign):#x} and the source has {version:#x}",
                f"Take the cache from a board with the same driver, or remove {self.root} if it is stale.",
            )
        sizes = dict(found.sizes if found else {})
        for name, header in self.headers.items():
            if compute_cache.header_fits(header, self.contents[name].size, version):
                sizes[key_hash(name) or 0] = indexed_size(self.contents[name].size)
        sizes |= {key_hash(name) or 0: indexed_size(content.size) for name, content in cargo.entries.items()}
        index = Index(version, sizes)
        return self.index if index == found else index.to_bytes()

    def _versions(self, cargo: Cargo) -> list[int]:
        whole = [one for name, one in self.headers.items() if name not in cargo.entries and len(one) >= 4]
        # A power cut leaves files of zeros, which are damaged and not of another format.
        return [_version(header) for header in whole if any(header)]


def _version(header: bytes) -> int:
    return int.from_bytes(header[:4], "little")


def total_of(index: bytes, cargo: Cargo) -> int:
    """What counts against CUDA_CACHE_MAXSIZE."""
    found = _parsed(index)
    return found.total if found else sum(content.size for content in cargo.entries.values())


def _parsed(index: bytes) -> Index | None:
    try:
        return compute_cache.parse_index(index)
    except Damaged:
        return None
