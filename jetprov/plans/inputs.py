"""The hashes of what a plan was made from, under names that hold in any checkout."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from jetprov.engine.project.loader import BUNDLED, Project
from jetprov.errors import InputError, Origin
from jetprov.parsing.values import plain
from jetprov.plans.file import SavedPlan
from jetprov.remote.content import Content

# As many as Ansible Vault has.
_ROUNDS = 10_000
_BUNDLED = "jetprov:"
# The job that plans and the job that applies may log in differently.
_LOGIN = re.compile(r"ansible_(\w+_)?(pass|password|private_key_file|args)")
_MOST_NAMED = 10


class Inputs:
    def __init__(self, project: Project, salt: str, plan_file: Path) -> None:
        self._project = project
        self._salt = salt.encode()
        self._folder = _absolute(project.inventory.path).parent
        self._roots = [self._folder, _absolute(project.playbook.path).parent]
        self._roots += [Path.cwd()] * (Path.cwd() in self._folder.parents and Path.cwd() != Path("/"))
        self._own = {_absolute(plan_file), _absolute(project.state_dir)}

    def name_of(self, path: Path) -> str:
        path = _absolute(path)
        if any(path.is_relative_to(BUNDLED / part) for part in ("roles", "playbooks")):
            return f"{_BUNDLED}{path.relative_to(BUNDLED)}"
        is_in_project = any(map(path.is_relative_to, self._roots))
        return os.path.relpath(path, self._folder) if is_in_project else str(path)

    def place_of(self, origin: Origin) -> str:
        return str(Origin(self.name_of(Path(origin.source)), origin.line, origin.column))

    def files(self, paths: Iterable[Path]) -> dict[str, str]:
        return {name: self._file(name) for name in sorted(set(map(self.name_of, paths)))}

    def settings(self) -> dict[str, str]:
        project, options = self._project, self._project.options
        values = {
            "the playbook's name": project.playbook_key,
            # An inventory that is a program can change with no file changing.
            "the inventory": (
                project.inventory.groups,
                list(map(_without_logins, project.inventory.definitions())),
            ),
            "--extra-vars": _without_logins(project.extra_vars),
            "--tags or --skip-tags": (sorted(options.tags), sorted(options.skip_tags)),
            "--become or --become-user": (options.become, options.become_user),
        }
        return {name: self._hash(value) for name, value in values.items()}

    def check(self, plan: SavedPlan, read: Collection[Path], origin: Origin) -> None:
        """`read` are the files that loading the project has read."""
        changed = [name for name, digest in plan.files.items() if self._file(name) != digest]
        changed += [f"{name} (new)" for name in sorted(set(map(self.name_of, read)) - plan.files.keys())]
        changed += [name for name, digest in self.settings().items() if plan.settings.get(name) != digest]
        if changed:
            more = f", and {len(changed) - _MOST_NAMED} more" * (len(changed) > _MOST_NAMED)
            message = (
                f"these inputs have changed since the plan was made: {', '.join(changed[:_MOST_NAMED])}{more}"
            )
            raise InputError(message, origin, "Make a new plan, or give the same files and flags.")

    def _file(self, name: str) -> str:
        path = BUNDLED / name.removeprefix(_BUNDLED) if name.startswith(_BUNDLED) else self._folder / name
        try:
            return self._hash(self._content(_absolute(path)))
        except OSError:
            return "unreadable"

    def _content(self, path: Path) -> object:
        if not path.is_dir():
            # A pipe, such as `-e @<(...)`, can be read only once.
            return Content.of_file(path).sha256 if path.is_file() else None
        return [
            (one.name, os.readlink(one) if one.is_symlink() and one.is_dir() else self._content(one))
            for one in sorted(path.iterdir())
            if one not in self._own and one.name != ".git"
        ]

    def _hash(self, value: object) -> str:
        return hashlib.pbkdf2_hmac("sha256", ascii(plain(value)).encode(), self._salt, _ROUNDS).hex()


def _without_logins(variables: Mapping[Any, object]) -> list[tuple[str, object]]:
    return sorted((str(name), value) for name, value in variables.items() if not _LOGIN.fullmatch(str(name)))


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
