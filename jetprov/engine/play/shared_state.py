"""What the boards of one run share."""

import threading

from jetprov.engine.project.loader import Project
from jetprov.engine.project.variables import Variables
from jetprov.engine.rollout.barriers import Barriers
from jetprov.engine.task.delegation import Delegates
from jetprov.transport.connector import Connector


class SharedState:
    def __init__(self, project: Project, connector: Connector, forks: threading.Semaphore) -> None:
        self.barriers = Barriers(forks)
        self.delegates = Delegates(project, connector)
        self._project = project
        self._variables: dict[str, Variables] = {}

    @classmethod
    def alone(cls, project: Project, host: str) -> "SharedState":
        shared = cls(project, Connector(), threading.Semaphore(0))
        shared.barriers.begin_play([host])
        shared.barriers.begin_batch([host])
        return shared

    def variables(self, host: str) -> Variables:
        return self._variables.setdefault(host, Variables(self._project, host, self._variables))
