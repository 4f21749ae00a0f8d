"""`confirm_within`: the board reverts a change by itself unless a new connection confirms it in time.

A change that locks jetprov out often leaves the open connection alive, so that one proves nothing.
"""

import json
import time

from jetprov.board.content import Content
from jetprov.board.program import revert_program
from jetprov.board.reader import addressed
from jetprov.board.reads import Stat
from jetprov.board.steps import Attributes, MakeFolder, Remove, Run, Step, Write
from jetprov.engine.board import Board
from jetprov.errors import JetprovError
from jetprov.survey.units import systemctl
from jetprov.transport.link import StartFailed, Unreachable

_FOLDER = "/var/lib/jetprov/revert"
_ORDERS = f"{_FOLDER}/orders.json"
_UNITS = "/etc/systemd/system/jetprov-revert"
_TIMER = "jetprov-revert.timer"
# How long the board gets, after the deadline, to revert and let jetprov in again.
_REVERT_SECONDS = 120

_SERVICE = """\
[Unit]
Description=Revert a change that jetprov has not confirmed

[Service]
Type=oneshot
ExecStart={python} -I -S {folder}/agent.py
TimeoutStartSec=infinity
"""
# Enabled too, so that a change that takes effect at a reboot is covered.
_TIMER_TEXT = """\
[Timer]
OnActiveSec={seconds:g}
AccuracySec=100ms

[Install]
WantedBy=timers.target
"""
_CLEANUP: list[Step] = [
    systemctl("disable", "--now", _TIMER, check=False),
    Remove(f"{_UNITS}.timer"),
    Remove(f"{_UNITS}.service"),
    Remove(_FOLDER),
    systemctl("daemon-reload"),
]


class Confirmation:
    """Arms the board on creation, for every change that is recorded from now on."""

    def __init__(self, board: Board, seconds: float) -> None:
        self.seconds = seconds
        self.first_number = board.journal.last_number + 1
        self._board = board
        orders = {
            "format": 1,
            "run": board.journal.status.run,
            "first": self.first_number,
            "may_reboot": board.writer.reboots.allowed,
            "cleanup": [addressed(step.request(), None) for step in _CLEANUP],
        }
        service = _SERVICE.format(python=board.connection.greeting.python, folder=_FOLDER)
        board.journal.save_status(always=True)
        board.writer.perform(
            [
                Remove(_FOLDER),
                MakeFolder(_FOLDER, Attributes(0o700)),
                Write(f"{_FOLDER}/agent.py", Content.of(revert_program(_ORDERS))),
                Write(_ORDERS, Content.of(json.dumps(orders))),
                Write(f"{_UNITS}.service", Content.of(service), Attributes(0o644)),
                Write(f"{_UNITS}.timer", Content.of(_TIMER_TEXT.format(seconds=seconds)), Attributes(0o644)),
                systemctl("enable", _TIMER),
                systemctl("restart", _TIMER),
            ]
        )

    def confirm(self) -> bool:
        """Returns False if the board has reverted, and is then connected to it anew."""
        board = self._board
        board.doing("confirming over a new connection")
        deadline = time.monotonic() + self.seconds + _REVERT_SECONDS
        while True:
            try:
                with board.connection.second() as second:
                    (answer,) = second.exchange([addressed(Run(["rm", "--", _ORDERS]).request(), None)])
                break
            except (Unreachable, StartFailed) as error:
                if time.monotonic() > deadline:
                    message = (
                        f"no new connection could be made, even after the board's revert: {error.message}"
                    )
                    raise Unreachable(message, error.remedy) from None
                time.sleep(1)
        if "error" in answer:
            board.connection.reconnect(lock_patience=_REVERT_SECONDS)
            return False
        self.disarm()
        return True

    def disarm(self) -> None:
        self._board.writer.perform([Remove(_ORDERS), *_CLEANUP])


def require_none_pending(board: Board) -> None:
    if board.connection.greeting.is_root and board.connection.reader().get(Stat(_ORDERS)):
        message = "an earlier run left a change unconfirmed, and the board is about to revert it"
        raise JetprovError(message, "Run again after that.")
