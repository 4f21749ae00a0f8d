"""A ComputeCache folder or a bundle, read whole, with all that is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from jetprov.cuda import bundles
from jetprov.cuda.compute_cache import (
    INDEX,
    CacheEntry,
    Damaged,
    UnknownFormat,
    entry_files,
    parse_entry,
    parse_index,
)
from jetprov.cuda.drivers import spaced
from jetprov.errors import JetprovError
from jetprov.findings import Finding


@dataclass
class CacheReading:
    # In the index's order, which is that of writing.
    entries: list[CacheEntry] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    has_unknown_format: bool = False


def read_cache(source: Path, *, check_hashes: bool = True) -> CacheReading:
    reading, index = CacheReading(), None
    for name, data in _files(source):
        try:
            if name == INDEX:
                index = data
            else:
                reading.entries.append(parse_entry(name, data, check_hashes=check_hashes))
        except Damaged as error:
            remedy = "The driver will compile it again."
            reading.findings.append(Finding("cache-entry-damaged", "warning", error.message, remedy))
        except UnknownFormat as error:
            reading.has_unknown_format = True
            reading.findings.append(Finding("cache-format-unknown", "warning", error.message))
    if index is None and not reading.entries and not reading.findings and any(source.glob("*")):
        raise JetprovError(
            f"{source} is not a ComputeCache", "Give the folder that holds 'index' and '0' to 'f'."
        )
    if reading.entries:
        _check_index(reading, index or b"")
    if (
        len(stamps := {spaced(entry.stamp) for entry in reading.entries if entry.ptx_digest and entry.stamp})
        > 1
    ):
        message = f"each driver hits only its own entries, and these are from: {'; '.join(sorted(stamps))}"
        reading.findings.append(Finding("cache-several-drivers", "info", message))
    return reading


def _files(source: Path) -> Iterator[tuple[str, bytes]]:
    try:
        if not source.is_dir():
            yield from bundles.load(source).files.items()
            return
        index = {INDEX: source / INDEX} if (source / INDEX).is_file() else {}
        for name, path in (entry_files(source) | index).items():
            yield name, path.read_bytes()
    except OSError as error:
        raise JetprovError(f"cannot read {error.filename}: {error.strerror}") from None


def _check_index(reading: CacheReading, data: bytes) -> None:
    try:
        index = parse_index(data)
        if index.version != reading.entries[0].version:
            raise Damaged("the cache index has another format than its entries")
    except Damaged as error:
        message = f"{error.message}, so the driver deletes every entry at its next miss"
        remedy = "jetson_compute_cache rebuilds the index when it deploys."
        reading.findings.append(Finding("cache-index-invalid", "warning", message, remedy))
        return
    places = {f"{name:016x}": place for place, name in enumerate(index.sizes)}
    reading.entries.sort(key=lambda entry: places.get(entry.name, len(places)))
