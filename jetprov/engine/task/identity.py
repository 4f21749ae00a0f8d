"""Tells a change from other changes, on any board and at any time.

Its id covers the task as it was written, the shared variables that it reads, and the hashes of its files.
Facts, host variables, results and times are left out, so that a template is one change on every board.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from jetprov.engine.project.variables import Variables
from jetprov.parsing.values import plain
from jetprov.playbook.model import Task
from jetprov.templating.scope import Scope

# These say where the project lies, which differs between checkouts and changes nothing on a board.
_PLACES = ("ansible_search_path", "inventory_dir", "inventory_file", "playbook_dir", "role_path")
_PER_HOST = (
    *("inventory_hostname", "inventory_hostname_short", "group_names", "groups", "hostvars", "play_hosts"),
    *("jetson", "vars", "now", "lookup", "query", "q"),
)


@dataclass(frozen=True)
class Identity:
    id: str
    # A digest of exactly what this board gets.
    content: str
    # What the board has resolved the task to. A canary proves only what it has resolved itself.
    resolved: frozenset[str] = frozenset()


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(plain(parts)).encode()).hexdigest()[:16]


@lru_cache(maxsize=256)
def secret_digest(text: str, salt: str) -> str:
    """It is slow, as a password's hash is, so that nobody can guess a secret from a stored verdict."""
    return hashlib.pbkdf2_hmac("sha256", text.encode(), salt.encode(), 200_000).hex()


class Trace(Mapping[str, object]):
    """An empty layer on top of a scope, which notes the names that templates look up."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.names.add(str(name))
        return False

    def __getitem__(self, name: str) -> object:
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


class Sharing:
    """Knows which of one board's variables the other boards share."""

    def __init__(self, variables: Variables, origins: Mapping[str, str] | None = None) -> None:
        self._variables = variables
        # A rendered value may hold anything, so the digest of where it came from stands for it.
        self._origins = dict(origins or {})

    def for_copy(self, variables: Variables) -> "Sharing":
        return Sharing(variables, self._origins)

    def is_shared(self, names: Iterable[str]) -> bool:
        return not any(self._is_own(name) for name in names if name not in _PLACES)

    def written(self, task: Task, scope: Scope, names: Iterable[str]) -> str:
        """A digest of a task as it was written, with the shared variables among `names`."""
        values = () if task.no_log else self._values(scope, names)
        return digest(task.module, task.argument_layers, task.environment, values)

    def note_facts(self, facts: Iterable[str], origin: str) -> None:
        self._origins |= dict.fromkeys(facts, origin)

    @contextmanager
    def looping(self, task: Task, scope: Scope, names: Iterable[str]) -> Iterator[None]:
        """Around one item of a loop. `scope` holds the item, and `names` are what the loop has read."""
        outer = {
            name: self._origins.get(name) for name in (task.loop_var, task.index_var) if name and task.loop
        }
        if outer:
            self._origins |= dict.fromkeys(outer, "")
            if not (task.no_log or task.delegate_to):
                is_shared = self.is_shared(names) and task.loop_lookup in (None, "dict", "items", "list")
                item = scope.raw(task.loop_var) if is_shared else (task.loop, self._values(scope, names))
                self._origins[task.loop_var] = digest(item)
        try:
            yield
        finally:
            for name, origin in outer.items():
                self._origins.pop(name, None)
                self._origins |= {} if origin is None else {name: origin}

    def _values(self, scope: Scope, names: Iterable[str]) -> list[tuple[str, object]]:
        return [
            (name, self._origins[name] if name in self._origins else scope.raw(name))
            for name in sorted(names)
            if name not in _PLACES and (name in self._origins or not self._is_own(name))
        ]

    def _is_own(self, name: str) -> bool:
        variables = self._variables
        sources = variables.project.inventory.host_sources
        return (
            name.startswith("ansible_")
            or name in _PER_HOST
            or any(name in layer for layer in (self._origins, variables.found, variables.registered))
            or any(name in source.get(variables.host, ()) for source in sources)
        )
