"""Tasks that run somewhere other than on their board: `delegate_to` and `connection: local`.

What they change is on another machine, so it is in no journal, is not undone, and no gate measures it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.paused_services import Pause
from jetprov.engine.project import settings
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.task.bound import BoundTask
from jetprov.engine.task.converge import Applier
from jetprov.engine.task.reads import Reads
from jetprov.engine.task.results import ItemResult
from jetprov.errors import JetprovError
from jetprov.facts.gather import gather
from jetprov.findings import Finding
from jetprov.modules.contract import Change
from jetprov.playbook.model import Play, Task
from jetprov.remote.connection import Connection
from jetprov.remote.journal import Journal, Record
from jetprov.remote.session import Request
from jetprov.remote.writer import Writer
from jetprov.report.model import HostReport
from jetprov.report.progress import Progress
from jetprov.templating.scope import Scope
from jetprov.transport.connector import Connector
from jetprov.transport.link import Unreachable
from jetprov.transport.target import Privilege, Target


class DelegateUnreachable(JetprovError):
    """The task fails. Its own board is still there."""


@dataclass(frozen=True)
class Delegate:
    host: str
    # Holds the connection variables that apply to it.
    scope: Scope


def delegate_of(task: Task, scope: Scope, play: Play, variables: Variables) -> Delegate | None:
    host = str(scope.render(task.delegate_to) or variables.host)
    owner = variables if host == variables.host else variables.of(host)
    own = owner.before_connecting(play).child(task.variables, task.parameters, variables.project.extra_vars)
    if "ansible_connection" not in own and task.connection == "local":
        own = own.child({"ansible_connection": "local"})
    if owner is not variables:
        user = {"ansible_user": scope.render(task.remote_user)} if task.remote_user else {}
        return Delegate(host, Scope(user, *own.layers))
    if own.get("ansible_connection") == "local" and not variables.project.is_local(host):
        return Delegate(host, own)
    return None


class _NoJournal(Journal):
    def recording(self, record: Record) -> tuple[int, list[Request]]:
        return 0, []

    def mark_applied(self, number: int, then_read: Sequence[Request] = ()) -> None:
        pass

    def forget(self, number: int) -> None:
        pass


class Delegates:
    """Connections for the whole fleet. Each serves one task at a time, and is then used again."""

    def __init__(self, project: Project, connector: Connector) -> None:
        self._project = project
        self._connector = connector
        self._idle: dict[tuple[Target, bool], list[Board]] = defaultdict(list)

    def close(self) -> None:
        for boards in self._idle.values():
            for board in boards:
                board.connection.close()

    @contextmanager
    def visit(self, delegate: Delegate, become: bool) -> Iterator[Board]:
        wanted = settings.connection_of(delegate.scope)
        target = settings.target_of(delegate.host, wanted, self._project)
        target = replace(target, name="localhost", host="localhost") if target.local else target
        idle, board = self._idle[target, become], None
        try:
            try:
                board = idle.pop()
            except IndexError:
                board = self._connect(target, become)
            yield board
        except Unreachable as error:
            board = None
            raise DelegateUnreachable(
                f"{target.name} cannot be reached: {error.message}", error.remedy
            ) from None
        finally:
            idle += [board] if board else []

    def _connect(self, target: Target, become: bool) -> Board:
        connection = Connection(self._connector, target, Privilege.ROOT if become else Privilege.USER)
        writer = Writer(connection, lambda *_: None, lambda: None)
        facts = gather(connection.reader(), connection.greeting.is_root, for_templates=True)
        journal = _NoJournal(connection, writer, "")
        return Board(target.name, HostReport(), Progress(), connection, writer, journal, facts)


def converge_on(
    place: Board, work: BoundTask, project: Project, before_change: Callable[[BoundTask, Change], bool]
) -> ItemResult:
    applier = Applier(project, place, Reads(), Pause(place), before_change, lambda: False)
    done = applier.converge(replace(work, unit=ChangeSet("", work.unit.play, restoring=work.unit.restoring)))
    if not done.change.steps or done.status == "ok":
        return done
    project.files.forget()
    findings = list(done.change.findings)
    if place.facts.jetson:
        message = f"'{work.report.name}' changed {place.name} by delegation, with no gates and no undo"
        findings.append(Finding("delegated-change", "warning", message, "Change it in a play of its own."))
    return replace(done, change=replace(done.change, undo=None, findings=findings))
