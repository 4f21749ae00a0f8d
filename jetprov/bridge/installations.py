"""The installations of Ansible that a project may use, and what they have.

They belong to the process, as its compiled templates do. None starts before something is asked of it.
"""

import atexit
import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jetprov.bridge.process import AnsibleFailed, Helper, RunOnBoard
from jetprov.errors import InputError

_PLUGIN_FOLDERS = (
    *("library", "module_utils", "collections"),
    *(f"{kind}_plugins" for kind in ("action", "filter", "test", "lookup")),
)
_STANDARD_COLLECTIONS = "~/.ansible/collections:/usr/share/ansible/collections"
INSTALL = (
    "Install Ansible ('pipx install --include-deps ansible'), and jetprov will use it for what it lacks."
)


@dataclass(frozen=True)
class ModuleInfo:
    # In full. One from a `library` folder is in `ansible.legacy`.
    name: str
    path: str
    # With their aliases. It is empty for a module that has no documentation.
    options: Sequence[str]
    has_action: bool
    has_check_mode: bool
    sets_facts: bool
    # On the board.
    oldest_python: Sequence[int]


class Installation:
    def __init__(self, program: str) -> None:
        self.program = program
        self._helper: Helper | InputError | None = None
        self._starting = threading.Lock()
        self._answers: dict[str, Any] = {}

    def _started(self) -> Helper | InputError:
        with self._starting:
            if self._helper is None:
                try:
                    self._helper = Helper(self.program)
                except InputError as error:
                    self._helper = error
            return self._helper

    @property
    def fault(self) -> InputError | None:
        """Why it cannot be used. Asking starts it."""
        return started if isinstance(started := self._started(), InputError) else None

    @property
    def helper(self) -> Helper:
        if isinstance(started := self._started(), InputError):
            raise InputError(started.message, None, started.remedy)
        return started

    def ask(self, verb: str, **request: object) -> Any:
        return self.helper.ask({"verb": verb, "folders": _folders, **request})

    def act(self, request: Mapping[str, object], on_board: RunOnBoard, seconds: float) -> dict[str, Any]:
        return dict(self.helper.ask({"verb": "act", "folders": _folders, **request}, on_board, seconds))

    def recall(self, verb: str, **request: object) -> Any:
        """For looking up a name, whose answer changes only with the folders."""
        key = repr((verb, request, len(_folders)))
        if key not in self._answers:
            try:
                self._answers[key] = self.ask(verb, **request)
            except AnsibleFailed:
                # Ansible raises for a name that it has dropped, or moved to a collection that is not there.
                self._answers[key] = None
        return self._answers[key]

    def module(self, name: str, collections: Sequence[str] = ()) -> ModuleInfo | None:
        found = self.recall("describe", name=str(name), collections=list(map(str, collections)))
        return ModuleInfo(**found) if found else None

    def close(self) -> None:
        if isinstance(self._helper, Helper):
            self._helper.close()


_installations: dict[tuple[str, str], Installation] = {}
_named: list[str] = []
# Of playbooks and roles that bring plugins or collections.
_folders: list[str] = []


def begin_project(programs: Iterable[str] = ()) -> None:
    """`programs` are those that the project names in `jetson_ansible`."""
    _named[:] = programs
    # A helper cannot forget the plugins of an earlier project.
    if _folders:
        _close_all()
        _folders.clear()


@atexit.register
def _close_all() -> None:
    while _installations:
        _installations.popitem()[1].close()


def add_folder(folder: Path) -> None:
    path = os.path.abspath(folder)
    if path not in _folders and any(os.path.isdir(os.path.join(path, one)) for one in _PLUGIN_FOLDERS):
        _folders.append(path)


def has_own_module(name: str) -> bool:
    """Whether a `library` folder has it, which then goes before any module of that name."""
    return any(os.path.isfile(f"{folder}/library/{name}{end}") for folder in _folders for end in (".py", ""))


def named(program: str) -> Installation:
    key = (program, os.getcwd())
    return _installations.setdefault(key, Installation(program))


def program_of(written: str, folder: Path) -> str:
    """`jetson_ansible` names ansible-playbook, or the virtual environment that holds it."""
    path = folder / os.path.expanduser(written)
    if path.is_dir():
        path /= "bin/ansible-playbook"
    return os.path.abspath(path if "/" in written or path.exists() else shutil.which(written) or path)


def available() -> list[Installation]:
    """The one on the PATH comes first."""
    programs = filter(None, [shutil.which("ansible-playbook"), *_named])
    return [named(program) for program in dict.fromkeys(programs)]


def usable() -> Iterator[Installation]:
    """An old Ansible on the PATH must not stop a playbook that can do without it."""
    return (one for one in available() if not one.fault)


def find_module(name: str, collections: Sequence[str] = ()) -> ModuleInfo | None:
    return next(filter(None, (one.module(name, collections) for one in usable())), None)


def with_plugin(kind: str, name: str) -> Installation | None:
    """`kind` is filter, test or lookup."""
    is_name = all(part.isidentifier() for part in name.split("."))
    return next((one for one in usable() if is_name and one.recall("has_plugin", kind=kind, name=name)), None)


def find_collection(name: str) -> Path | None:
    """Ansible is asked only about one that is not beside the playbook."""

    def among(folders: Iterable[str]) -> Path | None:
        paths = (Path(folder, "ansible_collections", *name.split(".")).expanduser() for folder in folders)
        return next(filter(Path.is_dir, paths), None)

    if own := among(f"{folder}/collections" for folder in _folders):
        return own
    for installation in usable():
        if found := installation.recall("find_collection", name=name):
            return Path(found)
    return among(os.environ.get("ANSIBLE_COLLECTIONS_PATH", _STANDARD_COLLECTIONS).split(":"))


def how_to_get(name: str) -> str:
    """The remedy for a module or plugin that no installation has."""
    if not available():
        return INSTALL
    if fault := next(filter(None, (one.fault for one in available())), None):
        return f"Ansible may have it, but {fault.message}. {fault.remedy}"
    collection = ".".join(name.split(".")[:2]) if name.count(".") > 1 else "NAME"
    return f"Ansible lacks it too. Get its collection with 'ansible-galaxy collection install {collection}'."
