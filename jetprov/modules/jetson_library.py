"""`jetson_library`: precompiled shared libraries, known to the loader."""

import hashlib
import os
import posixpath
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import Field

from jetprov.argument_types import AbsolutePath, AnyPath
from jetprov.board.content import Content
from jetprov.board.reader import Reader
from jetprov.board.reads import Query
from jetprov.board.steps import Restore, Run, Step
from jetprov.errors import InputError
from jetprov.language.schema import Arguments, Word
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.modules.placing import (
    PROGRAM_FILE,
    PUBLIC_FILE,
    PUBLIC_FOLDER,
    PathSurvey,
    Placement,
    Seen,
    files_below,
)

_HOME = "/opt/jetprov"
_LDCONFIG = "/sbin/ldconfig"
# Naming one of these in a conf of ours would reorder the whole system's libraries.
_ALWAYS_SEARCHED = re.compile(r"(/usr(/local)?)?/lib(/\w+-linux-gnu)?")
# Prints those of its arguments that the loader's cache leads to, under whatever name.
_KNOWN_TO_LOADER = rf"""
{_LDCONFIG} -p | sed -n 's/.* => //p' | while IFS= read -r cached; do
    for library; do [ "$cached" -ef "$library" ] && printf '%s\n' "$library"; done
done
exit 0
"""


class LibraryArguments(Arguments):
    name: Word = Field(
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+-]*$", description="Names its folder on the board."
    )
    src: AnyPath = Field(description="A shared library, or a folder of them, on the controller.")
    dest: AbsolutePath | None = Field(
        None, description="A folder, or a file name with `.so` in it, to use instead of a release folder."
    )
    relative_to: str | None = Field(None, description="The folder that a relative `src` starts at.")


@dataclass(frozen=True)
class _State:
    seen: Seen
    unknown_to_loader: list[str]


class JetsonLibrary(Module[LibraryArguments, _State]):
    """Deploys a library to `/opt/jetprov/NAME/releases/HASH/` and switches the `current` link to it."""

    name = "jetson_library"
    Arguments = LibraryArguments

    def __init__(self, arguments: LibraryArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        source = sources.find("src", arguments.src, "files", arguments.relative_to)
        folder, file_name = posixpath.normpath(arguments.dest or "/"), source.name
        if source.is_file() and ".so" in posixpath.basename(arguments.dest or ""):
            folder, file_name = posixpath.split(folder)
        self._files: dict[str, Content] = {}
        self._links: dict[str, str] = {}
        for name, path in files_below(source) if source.is_dir() else [(file_name, source)]:
            if source.is_dir() and _is_link_to_sibling(path):
                self._links[name] = os.readlink(path)
            elif not path.is_dir():
                self._files[name] = sources.files.content(path)
        self._libraries = [name for name in self._files if "/" not in name and fnmatchcase(name, "lib*.so*")]
        if not self._libraries:
            remedy = "The loader only finds files that are named lib*.so or lib*.so.VERSION."
            raise InputError(f"'{arguments.src}' holds no shared library", sources.origin_of("src"), remedy)

        listing = sorted(
            [(name, content.sha256) for name, content in self._files.items()] + [*self._links.items()]
        )
        self._release = hashlib.sha256(repr(listing).encode()).hexdigest()[:16]
        self._folder = folder if arguments.dest else f"{_HOME}/{arguments.name}/releases/{self._release}"
        self._current = None if arguments.dest else f"{_HOME}/{arguments.name}/current"
        self._searched = self._current or self._folder
        # The prefix puts it ahead of any older copy in the system's folders.
        self._loader_conf = f"/etc/ld.so.conf.d/000-jetprov-{arguments.name}.conf"

    def observe(self, board: Reader, situation: Situation) -> _State:
        survey = PathSurvey(
            board,
            files=[*map(self._placed, self._files), self._loader_conf],
            links=[*map(self._placed, self._links), *filter(None, [self._current])],
        )
        libraries = [self._placed(name) for name in self._libraries]
        known = board.ask(Query(["sh", "-c", _KNOWN_TO_LOADER, "sh", *libraries]))
        listed = known.value.answer("ldconfig -p").splitlines()
        return _State(survey.seen(), [posixpath.basename(path) for path in libraries if path not in listed])

    def diff(self, state: _State, situation: Situation) -> Change:
        placement = Placement(state.seen)
        for name in (*self._files, *self._links):
            path = self._placed(name)
            placement.folder(posixpath.dirname(path), PUBLIC_FOLDER)
            if name in self._links:
                placement.link(path, self._links[name])
            else:
                placement.file(path, self._files[name], PROGRAM_FILE)
        sent = sorted(name for name in self._files if self._placed(name) in placement.after)
        if self._current:
            if placement.steps:
                # The links that carry each library's soname must be there before the switch.
                placement.steps.append(Run([_LDCONFIG, "-n", self._folder]))
            placement.link(self._current, f"releases/{self._release}")
        if not _ALWAYS_SEARCHED.fullmatch(self._searched):
            placement.file(self._loader_conf, Content.of(self._searched + "\n"), PUBLIC_FILE)

        link = state.seen.get(self._current or "")
        live = posixpath.basename(link.target) if link and link.target else None
        before: dict[str, object] = {"release": live} if self._current else {}
        after: dict[str, object] = {"release": self._release} if self._current else {}
        before |= {"differing": sent, "unknown_to_loader": state.unknown_to_loader}
        after |= {"differing": [], "unknown_to_loader": []}
        result = {"path": self._searched, "release": self._release}
        if not placement.steps and not state.unknown_to_loader:
            return Change(after, after, result=result)
        # A release folder of ours goes whole, with the links that ldconfig has put in it.
        undo: list[Step] = [
            Restore(self._folder, with_contents=True)
            if self._current and step == Restore(self._folder)
            else step
            for step in placement.undo
        ]
        return Change(
            before,
            after,
            [*placement.steps, Run([_LDCONFIG])],
            [*undo, Run([_LDCONFIG])],
            if_unproven="The loader ignores a file that is not a shared library for this board's processor.",
            result=result,
        )

    def _placed(self, name: str) -> str:
        return posixpath.join(self._folder, name)


def _is_link_to_sibling(path: Path) -> bool:
    """As in libfoo.so -> libfoo.so.1. Any other link is sent as the file that it points to."""
    return path.is_symlink() and "/" not in os.readlink(path)
