"""The GPU code in a board's libraries, and which of them a workload's cache entries came from."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jetprov.cuda.attribution import Owners, candidates, note_owner
from jetprov.cuda.binaries import GpuCode
from jetprov.cuda.compute_cache import INDEX, CacheEntry, Damaged, UnknownFormat, parse_entry
from jetprov.cuda.fatbin import Container, Corrupt, Entry
from jetprov.cuda.payloads import holds_code
from jetprov.cuda.targets import Target
from jetprov.cuda.verdicts import Judgement, judge
from jetprov.facts.onboard_calls import Call, fetch
from jetprov.facts.workloads import Trial, Workload
from jetprov.remote.reader import Reader


@dataclass(frozen=True)
class Compilation:
    """What one trial compiled."""

    entries: Sequence[CacheEntry]
    # Why each of the other files in its cache could not be read.
    unparsed: Sequence[str]
    owners: Owners
    code: Mapping[str, GpuCode]
    # Why the GPU code of some loaded libraries could not be read.
    unreadable: Sequence[str]

    @property
    def by_library(self) -> dict[str, list[CacheEntry]]:
        found: dict[str, list[CacheEntry]] = {}
        for entry in self.entries:
            for library in self.owners.get(entry.ptx_digest or "", ()):
                found.setdefault(library, []).append(entry)
        return found

    def judgements(self, target: Target) -> dict[str, Judgement]:
        return {path: judge([code], target) for path, code in self.code.items()}

    def suspects(self, target: Target) -> list[str]:
        """The loaded libraries that have code which needs compiling."""
        return [path for path, judged in self.judgements(target).items() if judged.counts["jit"]]


def examine(board: Reader, workload: Workload, trial: Trial) -> Compilation:
    """Only the libraries' headers cross the link, and the PTX that has the size of an entry's."""
    paths = [*trial.loaded, *workload.libraries]
    listing = board.get(Call("files.gpu_code", [paths], "read the loaded libraries", workload.user))
    code, unreadable = {}, [said for said in listing.values() if isinstance(said, str)]
    for path in (path for path, rows in listing.items() if not isinstance(rows, str)):
        try:
            code[path] = code_of(listing[path])
        except Corrupt as error:
            unreadable.append(f"cannot read {path}: {error}")
    entries, unparsed = [], []
    for name, data in workload.written(board, trial).items():
        try:
            entries += [] if name == INDEX else [parse_entry(name, data, check_hashes=False)]
        except (Damaged, UnknownFormat) as error:
            unparsed.append(error.message)
    images = [(path, image) for path, one in code.items() for image in candidates([one], entries)]
    stored = fetch(board, [(path, image.offset, image.stored) for path, image in images], workload.user)
    owners: dict[str, list[str]] = {}
    for (path, image), data in zip(images, stored, strict=True):
        try:
            note_owner(owners, path, image, data)
        except Corrupt as error:
            unreadable.append(f"cannot read {path}: {error}")
    return Compilation(entries, unparsed, owners, code, unreadable)


def code_of(rows: Sequence[Any]) -> GpuCode:
    containers, stubs = [], set()
    for (offset, size, relocatable, entries), stub in rows:
        containers.append(Container(offset, size, relocatable, [Entry(*entry) for entry in entries]))
        if not holds_code(containers[-1], base64.b64decode(stub)):
            stubs.add(offset)
    return GpuCode(containers, frozenset(stubs))
