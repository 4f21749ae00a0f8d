"""What the boards of one run share."""

import threading

from jetprov.engine.board import Board
from jetprov.engine.guard.trials import SharedBoard
from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.rollout.barriers import Barriers
from jetprov.engine.rollout.canaries import Rollout
from jetprov.engine.task.delegation import Delegates
from jetprov.transport.connector import Connector


class SharedState:
    def __init__(self, project: Project, connector: Connector, rollout: Rollout) -> None:
        self.rollout = rollout
        self.barriers = Barriers(rollout.forks)
        self.delegates = Delegates(project, connector)
        self._project = project
        self._variables: dict[str, Variables] = {}
        self._boards: dict[str, dict[bool, SharedBoard]] = {}

    def variables(self, host: str) -> Variables:
        return self._variables.setdefault(host, Variables(self._project, host, self._variables))

    def board(self, board: Board) -> SharedBoard:
        """Root and the login user keep a journal each, but the board has one lock."""
        turn, both = threading.Lock(), dict[bool, SharedBoard]()
        for as_root in (True, False):
            both[as_root] = SharedBoard(turn, lambda: any(one.status for one in both.values()))
        return self._boards.setdefault(board.name, both)[board.connection.greeting.is_root]
