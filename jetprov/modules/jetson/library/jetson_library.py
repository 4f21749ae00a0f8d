"""`jetson_library`: precompiled shared libraries, checked against the board and known to its loader."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, model_validator

from jetprov.argument_types import AbsolutePath, AnyPath, UnitName
from jetprov.errors import InputError, JetprovError
from jetprov.facts.services import Service, ServiceSurvey
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.modules.jetson._services import check_none_failed, restarts
from jetprov.modules.jetson.library._artifacts import Build, Recipe
from jetprov.modules.jetson.library._compatibility import Fit, Surroundings, best_fit
from jetprov.modules.util.controller_download import is_url
from jetprov.modules.util.file_plan import (
    PROGRAM_FILE,
    PUBLIC_FILE,
    PUBLIC_FOLDER,
    PathSurvey,
    Placement,
    Seen,
)
from jetprov.parsing.arguments import Arguments, OneOrMany, Word
from jetprov.remote.content import Content
from jetprov.remote.reader import Reader, Reply
from jetprov.remote.reads import Outcome, Query
from jetprov.remote.steps import Remove, Restore, Run, Step

_HOME = "/opt/jetprov"
_LDCONFIG = "/sbin/ldconfig"
_RELEASE = re.compile(r"[0-9a-f]{16}")
# Naming one of these in a conf of ours would reorder the whole system's libraries.
_ALWAYS_SEARCHED = re.compile(r"(/usr(/local)?)?/lib(/\w+-linux-gnu)?")
# Prints those of its arguments that the loader's cache leads to, under whatever name.
_KNOWN_TO_LOADER = rf"""
{_LDCONFIG} -p | sed -n 's/.* => //p' | while IFS= read -r cached; do
    for library; do [ "$cached" -ef "$library" ] && printf '%s\n' "$library"; done
done
exit 0
"""
_NEWEST_FIRST = 'if [ -d "$1" ]; then ls -t -- "$1"; fi'

Checksum = Annotated[Word, Field(pattern=r"^(sha256:)?[0-9a-fA-F]{64}$")]
_SRC = "A shared library, a folder of them, or a zip, wheel, tar or deb: on the controller, or at a URL."
_CHECKSUM = "`sha256:` and the hash of `src`. A URL needs one."
_SUBDIR = "The folder within `src` to deploy. By default, an archive's folder that has the libraries."


class BuildArguments(Arguments):
    src: AnyPath = Field(description=_SRC)
    checksum: Checksum | None = Field(None, description=_CHECKSUM)
    subdir: AnyPath | None = Field(None, description=_SUBDIR)


class LibraryArguments(Arguments):
    name: Word = Field(
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]*$", description="Names its folder on the board."
    )
    src: AnyPath | None = Field(None, description=_SRC)
    checksum: Checksum | None = Field(None, description=_CHECKSUM)
    subdir: AnyPath | None = Field(None, description=_SUBDIR)
    builds: list[BuildArguments] = Field(
        [],
        description="Instead of `src`: several, each with its `src`. A board gets the first that fits best.",
    )
    dest: AbsolutePath | None = Field(
        None, description="A folder, or a file name with `.so` in it, to use instead of a release folder."
    )
    allow_jit: bool = Field(False, description="Deploy a build whose GPU code compiles at start-up.")
    library_path: OneOrMany[AbsolutePath] = Field(
        [], description="The workload's `LD_LIBRARY_PATH`, such as a CUDA upgrade's `compat` folder."
    )
    restart: OneOrMany[UnitName] = Field(
        [], description="Services to restart after a change, if they run. Their `LD_LIBRARY_PATH` counts too."
    )
    keep: int = Field(3, ge=1, description="How many releases stay on the board, the live one included.")
    gstreamer: bool = Field(False, description="Link its folder into GStreamer's plugin folder.")
    relative_to: str | None = Field(None, description="The folder that a relative `src` starts at.")

    @model_validator(mode="after")
    def _has_one_source(self) -> "LibraryArguments":
        if bool(self.src) == bool(self.builds) or (self.builds and (self.checksum or self.subdir)):
            raise ValueError(
                "give either 'src', or 'builds' with each build's 'src', 'checksum' and 'subdir'"
            )
        if self.gstreamer and self.dest:
            raise ValueError("'gstreamer' links a release folder; with 'dest', name a plugin folder there")
        return self


@dataclass(frozen=True)
class _State:
    fit: Fit
    seen: Seen
    unknown_to_loader: list[str]
    # Newest first.
    releases: list[str]
    services: Sequence[Service]


class JetsonLibrary(Module[LibraryArguments, _State]):
    """Deploys a library to `/opt/jetprov/NAME/releases/HASH/` and switches the `current` link to it."""

    name = "jetson_library"
    Arguments = LibraryArguments

    def __init__(self, arguments: LibraryArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        builds = [self._prepare(build, sources) for build in arguments.builds]
        self._builds = builds or [self._prepare(arguments, sources)]
        self._home = f"{_HOME}/{arguments.name}"
        self._current = None if arguments.dest else f"{self._home}/current"
        # The prefix puts it ahead of any older copy in the system's folders.
        self._loader_conf = f"/etc/ld.so.conf.d/000-jetprov-{arguments.name}.conf"
        self._seen_running: set[str] = set()

    def _prepare(self, wanted: BuildArguments | LibraryArguments, sources: Sources) -> Build:
        src, argument = wanted.src or "", "builds" if self.arguments.builds else "src"
        source = src if is_url(src) else sources.find(argument, src, "files", self.arguments.relative_to)
        sha256 = wanted.checksum and wanted.checksum.removeprefix("sha256:").lower()
        build = sources.files.once(Recipe(source, sha256, wanted.subdir, self._file_name), sources.cache_dir)
        if isinstance(build, JetprovError):
            # An error shows the line that it points at, and a URL may hold a token.
            secret = any(is_url(one.src) for one in self.arguments.builds) or is_url(src)
            raise InputError(build.message, None if secret else sources.origin_of(argument), build.remedy)
        return build

    @property
    def _file_name(self) -> str | None:
        name = posixpath.basename(self.arguments.dest or "")
        return name if re.search(r"\.so\b", name) else None

    def _folder(self, build: Build) -> str:
        if not self.arguments.dest:
            return f"{self._home}/releases/{build.release}"
        dest = posixpath.normpath(self.arguments.dest)
        return posixpath.dirname(dest) if build.is_one_file and self._file_name else dest

    def _placed(self, build: Build, name: str) -> str:
        return posixpath.join(self._folder(build), name)

    def _plugin_link(self, build: Build) -> list[str]:
        """GStreamer looks through links and below its folder, which is how DeepStream's plugins get there."""
        machines = {linkage.machine for linkage in build.linkage.values() if self.arguments.gstreamer}
        return [f"/usr/lib/{one}-linux-gnu/gstreamer-1.0/jetprov-{self.arguments.name}" for one in machines]

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted = self.arguments
        surveys = [ServiceSurvey(board, name) for name in wanted.restart]
        # One that is not there yet will start with the new library.
        services = [service for survey in surveys if (service := survey.service())]
        self._seen_running |= {service.name for service in services if service.running}
        library_path = [*wanted.library_path, *(path for one in services for path in one.library_path)]
        # Asked for every build, so that choosing one costs no round trip of its own.
        looks = {build.release: self._look(board, build) for build in self._builds}
        releases = board.ask(Query(["sh", "-c", _NEWEST_FIRST, "sh", f"{self._home}/releases"]))
        replaced = [f"{self._home}/"] if self._current else []
        around = Surroundings(situation.jetson, library_path, replaced, self._folder(self._builds[0]))
        fit = best_fit(board, self._builds, around, wanted.allow_jit)
        survey, known = looks[fit.build.release]
        listed = known.value.answer("ldconfig -p").splitlines()
        # Zip files hold copies where a build had links, and the loader lists one file for each soname.
        build = fit.build
        found = {build.soname(name) for name in build.libraries if self._placed(build, name) in listed}
        unknown = [name for name in build.libraries if build.soname(name) not in found]
        names = releases.value.answer("ls").splitlines()
        return _State(fit, survey.seen(), unknown, list(filter(_RELEASE.fullmatch, names)), services)

    def _look(self, board: Reader, build: Build) -> tuple[PathSurvey, Reply[Outcome]]:
        links = [self._placed(build, name) for name in build.links]
        survey = PathSurvey(
            board,
            files=[*(self._placed(build, name) for name in build.files), self._loader_conf],
            links=[*links, *filter(None, [self._current]), *self._plugin_link(build)],
        )
        libraries = [self._placed(build, name) for name in build.libraries]
        return survey, board.ask(Query(["sh", "-c", _KNOWN_TO_LOADER, "sh", *libraries]))

    def diff(self, state: _State, situation: Situation) -> Change:
        build = state.fit.build
        folder = self._folder(build)
        searched = self._current or folder
        placement = self._placement(build, state.seen)
        link = state.seen.get(self._current or "")
        live = posixpath.basename(link.target) if link and link.target else None
        sent = sorted(name for name in build.files if self._placed(build, name) in placement.after)
        before: dict[str, object] = {"release": live} if self._current else {}
        after: dict[str, object] = {"release": build.release} if self._current else {}
        # `drift` and `diff` watch these.
        watched = [searched] if self._current else [self._placed(build, name) for name in build.libraries]
        before["paths"] = after["paths"] = watched
        before |= {"differing": sent, "unknown_to_loader": state.unknown_to_loader}
        after |= {"differing": [], "unknown_to_loader": []}
        for path in self._plugin_link(build):
            before["gstreamer"], after["gstreamer"] = None if path in placement.after else path, path
        result = {"path": searched, "release": build.release, "src": build.label}
        if not placement.steps and not state.unknown_to_loader:
            return Change(after, after, findings=state.fit.findings, result=result)
        # A release folder of ours goes whole, with the links that ldconfig has put in it.
        undo: list[Step] = [
            Restore(folder, with_contents=True) if self._current and step == Restore(folder) else step
            for step in placement.undo
        ]
        if not self._current:
            # ldconfig links each soname, and never tidies a folder that it no longer searches.
            sonames = set(map(build.soname, build.libraries)) - {*build.files, *build.links}
            undo[:0] = [Restore(self._placed(build, name)) for name in sorted(sonames) if "/" not in name]
        older = sorted(
            (name for name in state.releases if name != build.release), key=lambda name: name != live
        )
        pruned = [
            f"{self._home}/releases/{name}" for name in older[self.arguments.keep - 1 :] if self._current
        ]
        return Change(
            before,
            after,
            [*placement.steps, Run([_LDCONFIG]), *restarts(state.services), *map(Remove, pruned)],
            [*map(Restore, pruned), *undo, Run([_LDCONFIG]), *restarts(state.services, check=False)],
            after_undo=restarts(state.services),
            message=f"from {build.label}" if len(self._builds) > 1 else "",
            if_unproven="The loader ignores a file that is not a shared library for this board's processor.",
            findings=state.fit.findings,
            result=result,
        )

    def prove(self, board: Reader, state: _State) -> None:
        check_none_failed(board, sorted(self._seen_running))

    def _placement(self, build: Build, seen: Seen) -> Placement:
        placement = Placement(seen)
        for name in (*build.files, *build.links):
            path = self._placed(build, name)
            placement.folder(posixpath.dirname(path), PUBLIC_FOLDER)
            if name in build.links:
                placement.link(path, build.links[name])
            else:
                basis = self._current and f"{self._current}/{_lasting_name(build, name)}"
                placement.file(path, build.files[name], PROGRAM_FILE, basis)
        if self._current:
            if placement.steps:
                # The links that carry each library's soname must be there before the switch.
                placement.steps.append(Run([_LDCONFIG, "-n", self._folder(build)]))
            placement.link(self._current, f"releases/{build.release}")
        searched = self._current or self._folder(build)
        if not _ALWAYS_SEARCHED.fullmatch(searched):
            placement.file(self._loader_conf, Content.of(searched + "\n"), PUBLIC_FILE)
        for path in self._plugin_link(build):
            placement.folder(posixpath.dirname(path), PUBLIC_FOLDER)
            placement.link(path, searched)
        return placement


def _lasting_name(build: Build, name: str) -> str:
    """A file's name may hold its version. The release before is likelier to have the shortest link to it."""
    return min([name, *(link for link in build.links if name.startswith(f"{link}."))], key=len)
