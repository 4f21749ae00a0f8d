"""What the boards of one run share."""

import threading

from jetprov.engine.crowd import Crowd
from jetprov.engine.delegation import Delegates
from jetprov.engine.project import Project
from jetprov.engine.variables import Variables
from jetprov.transport.connector import Connector


class Company:
    def __init__(self, project: Project, connector: Connector, forks: threading.Semaphore) -> None:
        self.crowd = Crowd(forks)
        self.delegates = Delegates(project, connector)
        self._project = project
        self._variables: dict[str, Variables] = {}

    @classmethod
    def alone(cls, project: Project, host: str) -> "Company":
        company = cls(project, Connector(), threading.Semaphore(0))
        company.crowd.begin_play([host])
        company.crowd.begin_batch([host])
        return company

    def variables(self, host: str) -> Variables:
        return self._variables.setdefault(host, Variables(self._project, host, self._variables))
