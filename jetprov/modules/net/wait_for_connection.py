"""`wait_for_connection`: log in again, after a command of the playbook's own has cut the link."""

import time
from collections.abc import Sequence

from pydantic import Field

from jetprov.modules.contract import Change, Module, Situation
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.steps import Reconnect, Step

_DAY = 86400


class ConnectionArguments(Arguments):
    timeout: float = Field(600, gt=0, le=_DAY, description="Seconds for the board to answer.")
    delay: float = Field(0, ge=0, le=_DAY, description="Seconds before the first try.")
    sleep: float = Field(1, ge=0, description="Has no effect: tries are a second apart.")
    connect_timeout: float = Field(5, ge=0, description="Has no effect: `ansible_timeout` limits each try.")


class WaitForConnection(Module[ConnectionArguments, None]):
    """Logs in again, as soon as the board answers. The play's first login is not waited for."""

    name = "wait_for_connection"
    Arguments = ConnectionArguments
    reads_ahead = False
    _began: float | None = None

    def preparation(self, situation: Situation) -> Sequence[Step]:
        self._began = time.monotonic()
        return [Reconnect(self.arguments.delay, self.arguments.timeout)]

    def observe(self, board: Reader, situation: Situation) -> None:
        return None

    def diff(self, state: None, situation: Situation) -> Change:
        return Change(result={"elapsed": int(time.monotonic() - self._began) if self._began else 0})
