"""What a task takes over from the play, the roles, the imports and the blocks around it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from jetprov.errors import InputError, Origin
from jetprov.language.mistakes import not_supported, suggest
from jetprov.language.templating import Scope, UndefinedVariable
from jetprov.language.values import Map, merged, origin_of

MAX_NESTING = 64

_INNERMOST_WINS = (
    "become",
    "become_user",
    "notify",
    "ignore_errors",
    "gates",
    "check_mode",
    "timeout",
    "no_log",
    "confirm_within",
)


@dataclass(frozen=True)
class Context:
    playbook_dir: Path
    # The files being read, outermost first.
    files: tuple[Path, ...]
    depth: int = 0
    when: tuple[object, ...] = ()
    tags: frozenset[str] = frozenset()
    environment: tuple[object, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    variables: Map = field(default_factory=Map)
    parameters: Map = field(default_factory=Map)
    role_path: Path | None = None
    role_defaults: Map = field(default_factory=Map)
    role_variables: Map = field(default_factory=Map)
    in_handlers: bool = False

    def within(self, keywords: Mapping[str, Any], origin: Origin | None) -> "Context":
        if self.depth >= MAX_NESTING:
            raise InputError(f"blocks, imports and roles nest more than {MAX_NESTING} deep", origin)
        return replace(
            self,
            depth=self.depth + 1,
            when=self.when + keywords.get("when", ()),
            tags=self.tags | keywords.get("tags", frozenset()),
            environment=self.environment + ((keywords["environment"],) if "environment" in keywords else ()),
            settings={**self.settings, **{key: keywords[key] for key in _INNERMOST_WINS if key in keywords}},
            variables=merged(self.variables, keywords.get("vars", {})),
        )

    def reading(self, path: Path, origin: Origin | None) -> "Context":
        opened = [file.resolve() for file in self.files]
        if path.resolve() in opened:
            circle = " -> ".join(map(str, (*self.files[opened.index(path.resolve()) :], path)))
            raise InputError(f"files include each other: {circle}", origin, "Remove one of the links.")
        return replace(self, files=(*self.files, path))

    @property
    def search_path(self) -> tuple[Path, ...]:
        folders = (self.role_path, self.files[-1].parent, self.playbook_dir)
        return tuple(dict.fromkeys(folder.absolute() for folder in folders if folder))

    @property
    def magic_variables(self) -> dict[str, object]:
        magic: dict[str, object] = {
            "playbook_dir": str(self.playbook_dir.absolute()),
            "ansible_search_path": [str(folder) for folder in self.search_path],
        }
        if self.role_path:
            magic |= {"role_path": str(self.role_path.absolute()), "role_name": self.role_path.name}
        return magic

    def literal(self, name: str) -> str:
        """A file's or a role's name, which has to be the same for every host."""
        try:
            return str(Scope(self.magic_variables).render(name))
        except UndefinedVariable:
            remedy = "Write the name out; to choose among several, give each a `when`."
            raise not_supported(
                "a variable in the name of a file or a role", origin_of(name), remedy
            ) from None

    def find_file(self, name: str, subfolder: str) -> Path:
        relative = Path(os.path.expanduser(self.literal(name)))
        folders = [self.files[-1].parent, self.playbook_dir, self.playbook_dir / subfolder]
        if self.role_path:
            folders.insert(1, self.role_path / subfolder)
        candidates = list(dict.fromkeys(folder / relative for folder in folders))
        for candidate in candidates:
            if os.path.isfile(candidate):
                return candidate
        neighbours = [str(relative.parent / entry) for one in candidates for entry in names_in(one.parent)]
        remedy = suggest(str(relative), neighbours, f"Tried {', '.join(map(str, candidates))}.")
        raise InputError(f"cannot find the file '{relative}'", origin_of(name), remedy)


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
