from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from jetprov.facts.running import Phase
from jetprov.findings import Finding, Severity
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class ServiceFailed(Rule):
    """A systemd service has failed, or an enabled container could not start.

    The subject is its name. Jobs that a timer starts, and services that were told to stop, are left out.
    """

    name = "service-failed"
    severity: ClassVar[Severity] = "warning"
    remedy = "Read its log. If you do not need it, disable it and run 'systemctl reset-failed'."
    needs = (topics.service_problems,)
    phase: ClassVar[Phase] = "failed"

    def judge(self, board: Readings) -> Iterator[Finding]:
        for status in board[topics.service_problems]:
            if status.phase == self.phase:
                message = replace(status, ending="", restarts=0).describe()
                remedy = f"See '{status.log_command}' on the board."
                yield self.finding(message, status.describe(), subject=status.name, remedy=remedy)
