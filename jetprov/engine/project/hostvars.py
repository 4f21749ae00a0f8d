"""`hostvars`, and the lists of a play's hosts. Reading what another board has yet to give waits for it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Protocol

from jetprov.engine.project.loader import Project
from jetprov.engine.rollout.barriers import BarrierPosition, Position
from jetprov.errors import InputError
from jetprov.parsing.placeholders import OnDemand
from jetprov.templating.scope import UNKNOWN, NotKnownYet, Scope, UndefinedVariable

_HOST_LISTS = ("ansible_play_hosts", "ansible_play_hosts_all", "ansible_play_batch", "play_hosts")


class _Variables(Protocol):
    project: Project
    host: str
    barrier: BarrierPosition | None

    def of(self, host: str) -> "_Variables": ...
    def as_of(self, position: Position, barrier: BarrierPosition) -> "_Variables": ...
    def as_written(self) -> Scope: ...
    def outside_plays(self) -> Scope: ...


class HostVars(OnDemand):
    def __init__(self, reader: _Variables) -> None:
        self._reader = reader

    def __getitem__(self, host: str) -> Mapping[str, object]:
        project = self._reader.project
        if host not in project.inventory.memberships and not project.inventory.is_implicit(host):
            raise KeyError(host)
        return _OneHost(self._reader, str(host))

    def __iter__(self) -> Iterator[str]:
        return iter(self._reader.project.inventory.hosts)

    def __len__(self) -> int:
        return len(self._reader.project.inventory.hosts)


class _OneHost(OnDemand):
    def __init__(self, reader: _Variables, host: str) -> None:
        self._reader = reader
        self._host = host

    def __getitem__(self, name: str) -> object:
        playbook, name = self._reader.project.playbook, str(name)
        written = self._reader.of(self._host).as_written()
        is_fact = name.startswith("ansible_") or name == "jetson"
        may_be_set = (
            playbook.sets_any_name and name not in written and (not is_fact or name == "ansible_facts")
        )
        needs_results = name in playbook.set_names or may_be_set
        if not needs_results and (name in written or not is_fact):
            try:
                return _value(written, name)
            except (UndefinedVariable, NotKnownYet):
                needs_results = True
        return _value(self._scope(name, needs_results), name)

    def __iter__(self) -> Iterator[str]:
        scope = self._scope("hostvars", needs_results=True)
        for name in {name: None for layer in scope.layers for name in layer if name != "hostvars"}:
            # One that builds on a play's variables has no value here.
            with suppress(InputError):
                scope.get(name)
                yield name

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _scope(self, name: str, needs_results: bool) -> Scope:
        reader, barrier = self._reader, self._reader.barrier
        if self._host == reader.host:
            return reader.outside_plays()
        if barrier is None:
            raise NotKnownYet(name)
        (barrier.await_hosts if needs_results else barrier.await_facts)([self._host])
        return reader.of(self._host).as_of(barrier.position, barrier).outside_plays()


def _value(scope: Scope, name: str) -> object:
    if name not in scope:
        raise KeyError(name)
    return scope.get(name)


class HostLists(Mapping[str, object]):
    """A board that cannot be reached is in none but `ansible_play_hosts_all`."""

    def __init__(self, barrier: BarrierPosition | None) -> None:
        self._barrier = barrier

    def __contains__(self, name: object) -> bool:
        return name in _HOST_LISTS

    def __getitem__(self, name: str) -> object:
        if self._barrier is None:
            return UNKNOWN
        barriers = self._barrier.barriers
        if name == "ansible_play_hosts_all":
            return list(barriers.play_hosts)
        self._barrier.await_facts(barriers.batch)
        hosts = barriers.play_hosts if name == "ansible_play_hosts" else barriers.batch
        return [host for host in hosts if host not in barriers.lost]

    def __iter__(self) -> Iterator[str]:
        return iter(_HOST_LISTS)

    def __len__(self) -> int:
        return len(_HOST_LISTS)
