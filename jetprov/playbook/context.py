"""What a task takes over from the play, the roles, the imports and the blocks around it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from jetprov.bridge import installations
from jetprov.errors import InputError, Origin
from jetprov.parsing.error_collector import suggest
from jetprov.parsing.values import Located, Map, Text, merged, origin_of, source_text
from jetprov.templating.scope import NotKnownYet, Scope, UndefinedVariable, is_template

MAX_NESTING = 64

_MAGIC = re.compile(r"\{\{ *(playbook_dir|role_path|role_name) *\}\}")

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
    "delegate_to",
    "delegate_facts",
    "connection",
    "remote_user",
    "run_once",
    "any_errors_fatal",
    "ignore_unreachable",
    "diff",
    "throttle",
)


class NotFound(InputError):
    """A file or a role is not there."""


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
    # The names of the includes around a handler, which it answers to as well.
    listen: tuple[str, ...] = ()
    # Where short names of modules and roles are looked for.
    collections: tuple[str, ...] = ()
    # The roles around it, outermost first, each under its full name.
    role_names: tuple[str, ...] = ()
    module_defaults: Map = field(default_factory=Map)
    play_variables: Map = field(default_factory=Map)
    extra_vars: Mapping[str, object] = field(default_factory=dict)
    # Something other than `when` may keep a host away: an include's own condition, or a rescue.
    under_condition: bool = False
    # A token for each such condition.
    guards: frozenset[object] = frozenset()
    # Those of the includes around it, which may keep a run away too.
    include_tags: frozenset[str] = frozenset()
    # How many of `files` lie outside the innermost such condition. Coming back to one of them can end.
    files_outside: int = 0
    # What the includes around this one named.
    included: tuple[tuple[str, ...], ...] = ()

    @property
    def is_conditional(self) -> bool:
        return self.under_condition or bool(self.when)

    def conditional(self) -> "Context":
        return replace(
            self, under_condition=True, guards=self.guards | {object()}, files_outside=len(self.files)
        )

    def covers(self, later: "Context") -> bool:
        """Whether every run that gets to `later` has been here."""
        return (
            not self.in_handlers
            and self.guards <= later.guards
            and set(self.when) <= set(later.when)
            and self.tags | self.include_tags >= later.tags | later.include_tags
        )

    def including(self, names: tuple[str, ...]) -> "Context":
        return replace(self, included=(*self.included, names))

    def comes_round(self, names: tuple[str, ...]) -> bool:
        """Whether this is a recursion that a condition can end."""
        return self.under_condition and names in self.included

    def within(self, keywords: Mapping[str, Any], origin: Origin | None) -> "Context":
        if self.depth >= MAX_NESTING:
            raise InputError(f"blocks, imports and roles nest more than {MAX_NESTING} deep", origin)
        return replace(
            self,
            depth=self.depth + 1,
            when=self.when + keywords.get("when", ()),
            tags=self.tags | self._tags(keywords),
            environment=self.environment + ((keywords["environment"],) if "environment" in keywords else ()),
            settings={**self.settings, **{key: keywords[key] for key in _INNERMOST_WINS if key in keywords}},
            collections=(*keywords.get("collections", ()), *self.collections),
            variables=merged(self.variables, keywords.get("vars", {})),
            module_defaults=merged(self.module_defaults, keywords.get("module_defaults", {})),
        )

    def _tags(self, keywords: Mapping[str, Any]) -> frozenset[str]:
        """A template among them has to be the same for every host."""
        tags: list[object] = []
        for tag in keywords.get("tags", ()):
            if is_template(tag):
                inside = replace(self, variables=merged(self.variables, keywords.get("vars", {})))
                tag = inside._static(tag, "Set it in the play, the role or with -e.")
            tags += tag if isinstance(tag, list) else [tag]
        return frozenset(word.strip() for tag in tags for word in source_text(tag).split(",")) - {""}

    def reading(self, path: Path, origin: Origin | None) -> "Context":
        inside = self.files[self.files_outside :]
        opened = [file.resolve() for file in inside]
        if path.resolve() in opened:
            circle = " -> ".join(map(str, (*inside[opened.index(path.resolve()) :], path)))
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
            magic["ansible_role_name"], *parents = reversed(self.role_names)
            magic |= {"ansible_parent_role_names": parents} if parents else {}
            if collection := collection_of(self.role_path):
                magic["ansible_collection_name"] = collection
        return magic

    @property
    def static_scope(self) -> Scope:
        """The variables that are the same for every host."""
        own = (self.role_defaults, self.play_variables, self.role_variables, self.variables, self.parameters)
        return Scope(*own, self.extra_vars, self.magic_variables)

    def literal(self, name: str) -> str:
        """The name in an import, which has to be the same for every host."""
        remedy = "Set it in the play or with -e, or use include_tasks or include_role."
        return Located(str(self._static(name, remedy)), origin_of(name))

    def _static(self, name: str, remedy: str) -> object:
        try:
            return self.static_scope.render(name)
        except (UndefinedVariable, NotKnownYet):
            message = (
                "this name is needed before any host is known, and has a variable that is not set by then"
            )
            raise InputError(message, origin_of(name), remedy) from None

    def fixed(self, names: Mapping[str, str]) -> dict[str, str] | None:
        """The names in an include, if no variable of a host's can change them."""
        scope = Scope(self.magic_variables)
        written = {option: re.sub(_MAGIC, "", name) for option, name in names.items()}
        if any(is_template(Text(name)) for name in written.values()):
            return None
        return {option: Located(str(scope.render(name)), origin_of(name)) for option, name in names.items()}

    def find_file(self, name: str, subfolder: str) -> Path:
        relative = Path(os.path.expanduser(self.literal(name)))
        folders = [self.files[-1].parent, self.playbook_dir, self.playbook_dir / subfolder]
        if self.role_path:
            folders[1:1] = [self.role_path / subfolder, self.role_path]
        candidates = list(dict.fromkeys(folder / relative for folder in folders))
        for candidate in candidates:
            if os.path.isfile(candidate):
                return candidate
        neighbours = [str(relative.parent / entry) for one in candidates for entry in names_in(one.parent)]
        remedy = suggest(str(relative), neighbours, f"Tried {', '.join(map(str, candidates))}.")
        raise NotFound(f"cannot find the file '{relative}'", origin_of(name), remedy)


def collection_of(role: Path) -> str | None:
    match role.absolute().parts[-5:]:
        case ("ansible_collections", namespace, name, "roles", _):
            return f"{namespace}.{name}"
    return None


def in_collection(name: str, subfolder: str) -> Path | None:
    """Where `ns.collection.name` would be, if that collection is installed."""
    namespace, collection, *rest = *name.split("."), ""
    if len(rest) < 2 or not (namespace + collection).isidentifier() or "/" in name:
        return None
    folder = installations.find_collection(f"{namespace}.{collection}")
    return folder.joinpath(subfolder, *rest) if folder else None


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
