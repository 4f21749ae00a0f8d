"""`confirm_within`: the board reverts a change by itself unless a new connection confirms it in time.

A change that locks jetprov out often leaves the open connection alive, so that one proves nothing.
"""

import json
import time

from jetprov.engine.board import Board
from jetprov.engine.change import ChangeSet
from jetprov.engine.rollout.halt import Halt
from jetprov.engine.stop import BoardStops
from jetprov.engine.undo.transaction import BY_HAND, Transaction
from jetprov.errors import JetprovError
from jetprov.facts.systemd import systemctl
from jetprov.modules.contract import Change
from jetprov.playbook.model import Play
from jetprov.remote.agent_bundle import revert_program
from jetprov.remote.content import Content
from jetprov.remote.reader import addressed
from jetprov.remote.reads import Stat
from jetprov.remote.steps import Attributes, MakeFolder, Remove, Run, Step, Write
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


class RevertTimer:
    def __init__(self, board: Board, changes: Transaction, halt: Halt) -> None:
        self._board = board
        self._changes = changes
        self._halt = halt
        self._seconds = 0.0
        self._first_number = 0

    @property
    def is_armed(self) -> bool:
        return self._seconds > 0

    def outlook(self) -> str:
        """For when the link is lost."""
        return f"The board reverts the change by itself within {self._seconds:g} s." if self.is_armed else ""

    def arm(self, seconds: float, change: Change) -> None:
        """Covers every change that is recorded from now on."""
        if change.undo is None:
            raise JetprovError(
                "'confirm_within' needs a change that can be undone", "Give the task an 'undo'."
            )
        if not self.is_armed:
            self._seconds, self._first_number = seconds, self._board.journal.last_number + 1
            self._board.journal.save_status(always=True)
            self._board.writer.perform(self._arming())

    def confirm(self, play: Play) -> None:
        """Handlers run first, since it is the restart that brings a bad setting into effect."""
        if not self.is_armed:
            return
        self._changes.flush(play)
        if not self._removed_orders_in_time():
            raise self._reverted()
        self._disarm()

    def abandon(self) -> None:
        """A task or a handler failed before the confirmation, so the change goes at once."""
        if self.is_armed and not self._changes.take_back(self._units()).obstacle:
            self._disarm()

    def _arming(self) -> list[Step]:
        board = self._board
        orders = {
            "format": 1,
            "run": board.journal.status.run,
            "first": self._first_number,
            "may_reboot": board.writer.reboots.allowed,
            "cleanup": [addressed(step.request(), None) for step in _CLEANUP],
        }
        service = _SERVICE.format(python=board.connection.greeting.python, folder=_FOLDER)
        return [
            Remove(_FOLDER),
            MakeFolder(_FOLDER, Attributes(0o700)),
            Write(f"{_FOLDER}/agent.py", Content.of(revert_program(_ORDERS))),
            Write(f"{_UNITS}.service", Content.of(service), Attributes(0o644)),
            Write(
                f"{_UNITS}.timer", Content.of(_TIMER_TEXT.format(seconds=self._seconds)), Attributes(0o644)
            ),
            systemctl("enable", _TIMER),
            # Once the timer is enabled, orders that exist are sure to be carried out.
            Write(_ORDERS, Content.of(json.dumps(orders))),
            systemctl("restart", _TIMER),
        ]

    def _disarm(self) -> None:
        self._seconds = 0
        self._board.writer.perform([Remove(_ORDERS), *_CLEANUP])

    def _units(self) -> list[ChangeSet]:
        units = self._changes.log.units
        return [unit for unit in units if any(entry.number >= self._first_number for entry in unit.entries)]

    def _removed_orders_in_time(self) -> bool:
        self._board.doing("confirming over a new connection")
        deadline = time.monotonic() + self._seconds + _REVERT_SECONDS
        while True:
            try:
                with self._board.connection.second() as second:
                    (answer,) = second.exchange([addressed(Run(["rm", "--", _ORDERS]).request(), None)])
                return "error" not in answer
            except (Unreachable, StartFailed) as error:
                if time.monotonic() > deadline:
                    self._halt.call(f"a change locked jetprov out of {self._board.name}")
                    self._seconds = 0
                    message = (
                        f"no new connection could be made, even after the board's revert: {error.message}"
                    )
                    raise Unreachable(message, error.remedy) from None
                time.sleep(1)

    def _reverted(self) -> BoardStops:
        """Brings the report in line with what the board has done by itself."""
        board, log, units = self._board, self._changes.log, self._units()
        message = f"the change was not confirmed over a new connection within {self._seconds:g} s"
        self._seconds = 0
        self._halt.call(f"a change locked jetprov out of {board.name}")
        board.connection.reconnect(lock_patience=_REVERT_SECONDS)
        undone = {
            entry.number
            for entry in board.journal.entries(board.journal.status.run)
            if entry.state == "undone"
        }
        reverted = [entry for unit in units for entry in unit.entries if entry.number in undone]
        for unit in units:
            unit.entries = [entry for entry in unit.entries if entry not in reverted]
        log.mark_undone(reverted)
        board.report.remaining = log.remaining
        if any(unit.entries for unit in units):
            return BoardStops("failed", f"{message}, and the board could not revert all of it", BY_HAND)
        return BoardStops("rolled_back", f"{message}, so the board reverted it")


def require_none_pending(board: Board) -> None:
    if board.connection.greeting.is_root and board.connection.reader().get(Stat(_ORDERS)):
        message = "an earlier run left a change unconfirmed, and the board is about to revert it"
        raise JetprovError(message, "Run again after that.")
