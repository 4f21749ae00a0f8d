"""Connections for the tasks that run somewhere else: `delegate_to` and `connection: local`."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from jetprov.engine.board import Board, open_board
from jetprov.engine.project import settings
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.errors import JetprovError
from jetprov.playbook.model import Play, Task
from jetprov.remote.connection import Connection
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
    if task.delegate_to and task.loop is not None and not variables.project.is_local(host):
        # Each item of the loop must have its verdict before the next host gets it, this board's too.
        return Delegate(host, own)
    return None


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
            idle += [board] if board and not board.connection.is_closed else []

    def _connect(self, target: Target, become: bool) -> Board:
        project = self._project
        # The gates and the journal of a board need root, whatever the task needs.
        is_listed = target.name in project.inventory.memberships and not target.local
        unasked = Privilege.ROOT_IF_POSSIBLE if is_listed else Privilege.USER
        connection = Connection(self._connector, target, Privilege.ROOT if become else unasked)
        checks_boot = "boot" not in project.options.skip_gates
        return open_board(target.name, connection, HostReport(), Progress(), "", checks_boot=checks_boot)
