"""Where a ComputeCache comes from: a copied folder, or the bundles that fit a board's driver."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jetprov.cuda import bundles
from jetprov.cuda.compute_cache import (
    INDEX,
    KNOWN_VERSION,
    CacheEntry,
    Damaged,
    UnknownFormat,
    entry_files,
    parse_entry,
)
from jetprov.cuda.drivers import Driver, spaced
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.remote.content import Content, LocalFiles

_CAPTURE_AGAIN = "Run 'jetprov cache capture' on a board with this driver, or use 'warm: true'."


@dataclass(frozen=True)
class Cargo:
    """Entries to deploy, by path within the cache."""

    entries: Mapping[str, Content]
    # None for a format that jetprov cannot index; the source's own index is then used as it is.
    version: int | None = KNOWN_VERSION
    own_index: bytes = b""
    parsed: Mapping[str, CacheEntry] = field(default_factory=dict)
    findings: Sequence[Finding] = ()


def _cargo(entries: Mapping[str, Content], own_index: bytes, source: Path, *, check_hashes: bool) -> Cargo:
    try:
        parsed = {
            name: parse_entry(name, b"".join(content.chunks()), check_hashes=check_hashes)
            for name, content in entries.items()
        }
    except UnknownFormat as error:
        if not own_index:
            raise JetprovError(error.message, "Copy the cache again, with its 'index'.") from None
        return Cargo(entries, None, own_index)
    except Damaged as error:
        raise JetprovError(f"{source}: {error.message}", "Copy the cache from the board again.") from None
    versions = {entry.version for entry in parsed.values()} or {KNOWN_VERSION}
    if len(versions) > 1:
        raise JetprovError(
            f"{source} mixes entries of several formats", "Warm an empty cache, and copy that."
        )
    return Cargo(entries, versions.pop(), own_index, parsed)


def _read_folder(folder: Path) -> Cargo:
    entries = {name: Content.of_file(path) for name, path in entry_files(folder).items()}
    own_index = (folder / INDEX).read_bytes() if (folder / INDEX).is_file() else b""
    return _cargo(entries, own_index, folder, check_hashes=True)


def read_bundle(path: Path) -> Cargo:
    files = bundles.load(path).files
    entries = {name: Content.of(data) for name, data in files.items() if name != INDEX}
    return _cargo(entries, files.get(INDEX, b""), path, check_hashes=False)


def _list_bundles(source: Path) -> dict[Path, Driver]:
    """Each is checked whole, so that a damaged one stops the run before any board is touched."""
    paths = sorted(source.glob(f"*{bundles.SUFFIX}")) if source.is_dir() else [source]
    return {path: bundles.load(path).driver for path in paths}


class CacheSource:
    def __init__(self, source: Path, files: LocalFiles) -> None:
        self._source, self._files = source, files
        self._folder = files.once(_read_folder, source) if source.is_dir() else Cargo({})
        self._bundles = {} if self._folder.entries else files.once(_list_bundles, source)
        if not self._folder.entries and not self._bundles and not (source / INDEX).is_file():
            raise JetprovError(
                f"{source} holds no cache entries and no bundles",
                "Give the folder that holds 'index' and '0' to 'f', or the output of 'cache capture'.",
            )

    def cargo_for(self, ask_driver: Callable[[], Driver]) -> Cargo:
        if not self._bundles:
            return self._copied(ask_driver)
        driver = ask_driver()
        fitting = [path for path, maker in self._bundles.items() if maker.key == driver.key]
        if not fitting:
            makers = [str(maker) for maker in self._bundles.values()]
            raise JetprovError(self._staleness(driver, makers), _CAPTURE_AGAIN)
        return _merged([self._files.once(read_bundle, path) for path in fitting])

    def _copied(self, ask_driver: Callable[[], Driver]) -> Cargo:
        """A folder is placed even for another driver: it does no harm, and a container may bring that one."""
        folder = self._folder
        if not folder.entries:
            message = f"{self._source} holds no entries, so it saves no compiling"
            remedy = "Copy it after a start that compiled, without CUDA_DISABLE_PTX_JIT."
            return replace(folder, findings=[Finding("cache-empty", "warning", message, remedy)])
        tied = {name: entry for name, entry in folder.parsed.items() if entry.ptx_digest}
        if not tied:
            return folder
        try:
            driver = ask_driver()
        except JetprovError as error:
            message = f"the cache may be stale, since jetprov {error.message}"
            remedy = "Prove that it hits with a no_jit gate."
            return replace(folder, findings=[Finding("cache-unchecked", "warning", message, remedy)])
        stale = {name: entry for name, entry in tied.items() if driver.finds_stale(entry)}
        if stale == tied:
            makers = [f"sm_{one.sm} and a driver built {spaced(one.stamp or '')}" for one in stale.values()]
            message = f"{self._staleness(driver, makers)}. The workload will compile all the same"
            return replace(folder, findings=[Finding("cache-stale", "warning", message, _CAPTURE_AGAIN)])
        entries = {name: content for name, content in folder.entries.items() if name not in stale}
        return replace(folder, entries=entries)

    def _staleness(self, driver: Driver, makers: Sequence[str]) -> str:
        made_for = "; ".join(dict.fromkeys(makers))
        return f"the cache is stale: the board has {driver}, and {self._source} is for {made_for}"


def _merged(cargoes: Sequence[Cargo]) -> Cargo:
    if len(cargoes) > 1 and any(cargo.version is None for cargo in cargoes):
        raise JetprovError(
            "several bundles fit this board, and their unknown format cannot be merged",
            "Capture one bundle, from a command that runs all the workloads.",
        )
    return replace(
        cargoes[0], entries={name: one for cargo in cargoes for name, one in cargo.entries.items()}
    )
