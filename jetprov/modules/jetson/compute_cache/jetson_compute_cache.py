"""`jetson_compute_cache`: a warm ComputeCache, placed so that the driver really uses it.

The driver ignores a cache in silence unless the workload's user can write its index, and it deletes
every entry at the next miss unless that index is valid.
"""

import posixpath
import stat
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pydantic import Field, model_validator

from jetprov.argument_types import AbsolutePath, AnyPath, ContainerName, ImageName, UnitName
from jetprov.cuda.bundles import is_cache_file
from jetprov.cuda.compute_cache import DEFAULT_LIMIT, INDEX, key_hash
from jetprov.errors import InputError, JetprovError, NotInstalled
from jetprov.facts.in_container import ContainerReader, Place
from jetprov.facts.services import Service, ServiceSurvey
from jetprov.facts.systemd import systemctl
from jetprov.facts.workloads import Workload
from jetprov.findings import Finding
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation, Sources
from jetprov.modules.jetson._services import check_none_failed, restarts
from jetprov.modules.jetson.compute_cache import _service, _volume
from jetprov.modules.jetson.compute_cache._index import BoardCache, total_of
from jetprov.modules.jetson.compute_cache._sources import CacheSource, Cargo
from jetprov.modules.jetson.compute_cache._warming import DEPLOYED_LIBRARIES, WARMING_SECONDS, Warming
from jetprov.modules.util.file_plan import PUBLIC_FILE, PUBLIC_FOLDER, PathSurvey, Placement, Seen, lineage
from jetprov.parsing.arguments import Arguments, OneOrMany, Word
from jetprov.remote.content import Content
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Account, FileInfo, FindUser, Resolve
from jetprov.remote.steps import Attributes, Restore, Step


class CacheArguments(Arguments):
    src: AnyPath | None = Field(
        None,
        description="On the controller: a folder of bundles, one bundle, or a copied ComputeCache folder.",
    )
    warm: bool = Field(False, description="Instead of `src`: compile on one board of each kind, for all.")
    libraries: OneOrMany[AbsolutePath] = Field(
        [],
        description="With `warm`: files, folders or globs on the board. By default, the deployed releases.",
    )
    user: Word | None = Field(
        None, description="The user that runs the workload. By default, the service's, or else the SSH login."
    )
    service: UnitName | None = Field(
        None, description="A service to give `CUDA_CACHE_PATH` and `CUDA_CACHE_MAXSIZE`, and to restart."
    )
    dest: AbsolutePath | None = Field(
        None,
        description="The cache's folder. By default, the service's own, or the user's `~/.nv/ComputeCache`.",
    )
    library_path: OneOrMany[AbsolutePath] = Field(
        [], description="The workload's `LD_LIBRARY_PATH`, such as a CUDA upgrade's `compat` folder."
    )
    relative_to: str | None = Field(None, description="The folder that a relative `src` starts at.")
    volume: ContainerName | None = Field(
        None, description="Instead of `dest`: a Docker volume, which is created. `user` is then a number."
    )
    image: ImageName | None = Field(None, description="With `volume`: the image that `libraries` are in.")
    repair: bool = Field(False, description="Instead of `src`: add nothing, and repair the index and owner.")

    added_later = ("volume", "image", "repair")

    @model_validator(mode="after")
    def _has_one_source(self) -> "CacheArguments":
        if bool(self.src) + self.warm + self.repair != 1 or (self.libraries and not self.warm):
            raise ValueError("give either 'src', or 'warm: true' with or without 'libraries'")
        if self.volume and (self.dest or self.service or not (self.user or "0").isdecimal()):
            raise ValueError("with 'volume', leave out 'dest' and 'service', and give 'user' as a number")
        if self.image and not self.volume:
            raise ValueError("'image' needs 'volume'")
        if self.volume and self.warm and not (self.image and self.libraries):
            raise ValueError("to warm a 'volume', give 'image' and the 'libraries' in it")
        return self


@dataclass(frozen=True)
class _State:
    user: Account
    service: Service | None
    # The cache's folder as the workload is told it. Its root is the same with links resolved.
    path: str
    cache: BoardCache
    seen: Seen
    # None where it has yet to be compiled.
    cargo: Cargo | None
    warming: Warming | None


class JetsonComputeCache(Module[CacheArguments, _State]):
    """Adds compiled kernels to a user's ComputeCache. Entries that are there already stay."""

    name = "jetson_compute_cache"
    Arguments = CacheArguments
    mends_stale = True

    def __init__(self, arguments: CacheArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._sources = sources
        self._seen_running: set[str] = set()
        path = arguments.src and sources.find("src", arguments.src, "files", arguments.relative_to)
        try:
            self._source = CacheSource(path, sources.files) if path else None
        except JetprovError as error:
            raise InputError(error.message, sources.origin_of("src"), error.remedy) from None
        except OSError as error:
            message = f"cannot read {error.filename}: {error.strerror}"
            raise InputError(message, sources.origin_of("src")) from None

    def preparation(self, situation: Situation) -> list[Step]:
        return [_volume.creation(self.arguments.volume)] if self.arguments.volume else []

    def _location(self, board: Reader, situation: Situation, service: Service | None) -> tuple[Account, str]:
        """The cache's owner and its folder."""
        wanted = self.arguments
        if wanted.volume:
            return _volume.owner(int(wanted.user or 0)), _volume.folder(board, wanted.volume)
        name = wanted.user or ((service.user or "root") if service else situation.login)
        user = board.get(FindUser(name))
        if user is None:
            raise MissingPrerequisite(
                f"the board has no user '{name}'", "Name the user that runs the workload."
            )
        if service and (service.user or "root") not in (user.name, str(user.uid)):
            message = f"{service.name} runs as {service.user or 'root'}, and not as {name}"
            raise JetprovError(message, "Leave 'user' out.")
        own = service.environment.get("CUDA_CACHE_PATH") if service else None
        own = posixpath.join(service.folder or user.home, own) if service and own else None
        return user, posixpath.normpath(wanted.dest or own or f"{user.home}/.nv/ComputeCache")

    def observe(self, board: Reader, situation: Situation) -> _State:
        try:
            return self._observe(board, situation)
        except NotInstalled as error:
            raise MissingPrerequisite(error.message, "Put it there first, with 'docker_image'.") from None

    def _observe(self, board: Reader, situation: Situation) -> _State:
        wanted, service = self.arguments, self._service(board)
        user, path = self._location(board, situation, service)
        root = _safe_root(board, path)
        inside = self._inside(board, root)

        workload = replace(
            Workload.loading(
                wanted.libraries or [DEPLOYED_LIBRARIES],
                WARMING_SECONDS,
                None if wanted.volume else user.name,
            ),
            environment={"CUDA_CACHE_PATH": root},
        ).searching([*wanted.library_path, *(service.library_path if service else ())])
        warming, cargo = None, None
        if wanted.repair:
            cargo = Cargo({})
        elif self._source:
            cargo = self._source.cargo_for(lambda: workload.driver(inside))
        else:
            warming = Warming.of(inside, workload, workload.driver(inside), self._sources.cache_dir)
            cargo = warming.cargo(inside, self._sources.files)
        files = [posixpath.join(root, entry) for entry in (*(cargo.entries if cargo else ()), INDEX)]
        survey = PathSurvey(board, files=files + ([_service.drop_in_path(service.name)] if service else []))
        cache = BoardCache.read(board, root)
        return _State(user, service, path, cache, survey.seen(), cargo, warming)

    def _inside(self, board: Reader, root: str) -> Reader:
        """Where the workload runs."""
        image = self.arguments.image
        return ContainerReader(board, Place(image, writable=(root,))) if image else board

    def _service(self, board: Reader) -> Service | None:
        name = self.arguments.service
        service = ServiceSurvey(board, name).service() if name else None
        if name and not service:
            raise MissingPrerequisite(f"the board has no unit {name}", "Check its name, or install it first.")
        if service and service.has_dynamic_user:
            raise JetprovError(
                f"{name} has DynamicUser=, so no user can own its cache", "Give it a real user."
            )
        self._seen_running |= {service.name} if service and service.running else set()
        return service

    def diff(self, state: _State, situation: Situation) -> Change:
        cargo, root = state.cargo, state.cache.root
        if cargo is None:
            return Change({"warm": False}, {"warm": True}, [Step()], [], needs_procuring=True)
        count = len(cargo.entries)
        found = {name: state.seen[f"{root}/{name}"] for name in cargo.entries}
        intact = sum(bool(one and one.sha256 == cargo.entries[name].sha256) for name, one in found.items())
        # A board that needs no entries keeps its index, unless the driver is known to find that invalid.
        knows_format = self.arguments.repair or (state.warming and state.warming.driver.stamp)
        mends_index = count or (state.cache.headers and knows_format)
        index = state.cache.index_with(cargo, intact == count) if mends_index else state.cache.index
        placement = _placement(state, cargo, index, in_volume=bool(self.arguments.volume))
        mended = sorted(path for path, was in placement.before.items() if {"uid", "mode"} & was.keys())
        index_state = "incomplete or invalid" if state.cache.index else "absent"
        before: dict[str, object] = {"path": root, "entries": intact, "unusable": mended}
        before |= {"index": "valid" if index == state.cache.index else index_state}
        after: dict[str, object] = {"path": root, "entries": count, "index": "valid", "unusable": []}

        total, service = total_of(index, cargo), state.service
        reload: list[Step] = []
        if service:
            shipped = sum(content.size for content in cargo.entries.values())
            settings = _service.settings_for(service, state.path, shipped, total)
            drop_in = _service.drop_in_path(service.name)
            placement.folder(posixpath.dirname(drop_in), PUBLIC_FOLDER)
            placement.file(drop_in, Content.of(_service.drop_in_text(settings)), PUBLIC_FILE)
            live = {name: service.environment.get(name) for name in settings}
            before, after = before | live, after | settings
            reload = [systemctl("daemon-reload")] if drop_in in placement.after or live != settings else []
        # The driver writes to its index whenever the workload runs.
        own_index = Restore(f"{root}/{INDEX}")
        undo = [
            replace(own_index, regenerated=True) if step == own_index else step for step in placement.undo
        ]
        affected = [service] if service and (placement.steps or reload) else []
        return Change(
            before,
            after,
            [*placement.steps, *reload, *restarts(affected)],
            [*undo, *reload, *restarts(affected, check=False)],
            after_undo=restarts(affected),
            findings=list(_findings(cargo, 0 if service else total)),
            result={"path": root},
        )

    def procure(self, state: _State, workshop: BuildContext) -> None:
        assert state.warming
        state.warming.compile(replace(workshop, reader=self._inside(workshop.reader, state.cache.root)))

    def prove(self, board: Reader, state: _State) -> None:
        check_none_failed(board, sorted(self._seen_running))


def _safe_root(board: Reader, path: str) -> str:
    """Root is about to hand files to a user, so the user must not be able to choose which."""
    root = board.get(Resolve(path, to_write=True))
    if root == "/":
        raise JetprovError("the cache needs a folder of its own", "Name one as 'dest'.")
    return root


def _check_folder(state: _State, above: list[str]) -> None:
    """Those `above` are not the cache's to mend, and neither is a folder that serves something else."""
    user, cache = state.user, state.cache
    for path in above:
        found = state.seen[path]
        if found and user.uid not in (0, found.uid) and not found.mode & (stat.S_IXGRP | stat.S_IXOTH):
            message = f"{user.name} cannot enter {path}, so the driver would ignore a cache below it"
            raise JetprovError(message, "Name another folder as 'dest'.")
    found = state.seen[cache.root]
    has_files = any(one.kind == "file" for one in cache.contents.values())
    if found and found.uid != user.uid and has_files and not any(map(is_cache_file, cache.contents)):
        message = f"{cache.root} holds other files and no cache, so it is not given to {user.name}"
        raise JetprovError(message, "Name a folder of its own as 'dest'.")


def _placement(state: _State, cargo: Cargo, index: bytes, *, in_volume: bool) -> Placement:
    user, root = state.user, state.cache.root
    seen = {f"{root}/{name}": found for name, found in state.cache.contents.items()} | dict(state.seen)
    placement = Placement(seen)
    # The driver needs to reach the cache, and to write in all of it.
    owned = [path for path in lineage(root) if path == root or path.startswith(f"{user.home}/")]
    _check_folder(state, [] if in_volume else lineage(owned[0])[:-1])
    placement.folder(posixpath.dirname(owned[0]), PUBLIC_FOLDER)
    names = [*cargo.entries, *filter(key_hash, state.cache.contents)]
    below = {f"{root}/{name[:length]}" for name in names for length in (1, 3)}
    for folder in (*owned, *sorted(below)):
        placement.folder(folder, _usable(seen[folder], user, stat.S_IRWXU, 0o700), enforce=True)
    for name, content in cargo.entries.items():
        placement.file(f"{root}/{name}", content, _usable(seen[f"{root}/{name}"], user, stat.S_IRUSR, 0o644))
    for path in (f"{root}/{name}" for name in names if name not in cargo.entries):
        placement.attributes(path, _usable(seen[path], user, stat.S_IRUSR, 0o644))
    if index:
        writable = _usable(seen[f"{root}/{INDEX}"], user, stat.S_IRUSR | stat.S_IWUSR, 0o644)
        placement.file(f"{root}/{INDEX}", Content.of(index), writable)
    return placement


def _findings(cargo: Cargo, total: int) -> Iterator[Finding]:
    yield from cargo.findings
    if cargo.version is None:
        message = "the cache has an unknown format: it is copied as it is, and its index is not checked"
        yield Finding("cache-format-unknown", "warning", message, "Prove that it hits with a no_jit gate.")
    if total > DEFAULT_LIMIT:
        message = f"the cache holds {total >> 20} MiB, and the driver evicts above 256 MiB by default"
        remedy = "Name the workload's 'service', or set CUDA_CACHE_MAXSIZE for it, in bytes."
        yield Finding("cache-over-limit", "warning", message, remedy)


def _usable(found: FileInfo | None, user: Account, needed: int, fresh: int) -> Attributes:
    """The least that must change for the user to have the `needed` permissions."""
    if found is None:
        return Attributes(fresh, user.uid, user.gid)
    return Attributes(found.mode | needed, user.uid, None if found.uid == user.uid else user.gid)
