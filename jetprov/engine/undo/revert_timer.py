"""The board's own timer, which reverts changes unless jetprov confirms that it can still log in.

By default it counts only while no run holds the board. With `confirm_within` it counts from the change.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from jetprov.engine.board import Board
from jetprov.errors import JetprovError
from jetprov.facts.systemd import systemctl
from jetprov.remote.agent_bundle import revert_program
from jetprov.remote.connection import patiently
from jetprov.remote.content import Content
from jetprov.remote.reader import addressed
from jetprov.remote.reads import ReadText, Stat
from jetprov.remote.session import Session
from jetprov.remote.steps import Attributes, MakeFolder, Remove, Run, Step, Symlink, Write
from jetprov.transport.link import StartFailed, Unreachable

_FOLDER = "/var/lib/jetprov/revert"
_ORDERS = f"{_FOLDER}/orders.json"
_TIMER = "jetprov-revert.timer"
_UNITS = "/etc/systemd/system/jetprov-revert"
# The timer is enabled too, so that a change that takes effect at a reboot is covered.
_WANTS = "/etc/systemd/system/timers.target.wants"
_LOOK_EVERY_SECONDS = 20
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
_TIMER_TEXT = """\
[Timer]
OnActiveSec={seconds:g}
OnUnitInactiveSec={seconds:g}
AccuracySec=100ms
"""
# systemd loads a new unit when it is first asked for, and reloading all units is slow on a small board.
_START = f"systemctl restart {_TIMER} || {{ systemctl daemon-reload && systemctl restart {_TIMER}; }}"
_CANCEL = Run(["rm", "--", _ORDERS], check=False)
_CLEANUP: list[Step] = [
    systemctl("stop", _TIMER, check=False),
    Remove(f"{_WANTS}/{_TIMER}"),
    Remove(f"{_UNITS}.timer"),
    Remove(f"{_UNITS}.service"),
    Remove(_FOLDER),
]
_RELOAD = systemctl("daemon-reload")


class RevertTimer:
    def __init__(self, board: Board) -> None:
        self.is_armed = False
        # That of `confirm_within`, or 0.
        self.seconds = 0.0
        self._board = board

    def outlook(self) -> str:
        """For when the link is lost."""
        if self.seconds:
            return f"The board reverts the change by itself within {self.seconds:g} s."
        return "Unless an apply reaches it first, the board reverts what it can by itself." * self.is_armed

    def arm(self, first_numbers: Mapping[str, int], seconds: float = 0) -> None:
        """Covers the journal entries of these runs from these numbers on, and those that are yet to come."""
        board = self._board
        if self.seconds or (self.is_armed and not seconds):
            return
        has_systemd = board.facts.for_templates.get("service_mgr") == "systemd"
        if not seconds and not (board.connection.greeting.is_root and has_systemd):
            return
        *earlier, (run, first) = first_numbers.items()
        orders = {
            "format": 1,
            "run": run,
            "first": first,
            "earlier": earlier,
            "may_reboot": board.writer.reboots.allowed,
            "cleanup": [addressed(step.request(), None) for step in (*_CLEANUP, _RELOAD)],
        }
        if not seconds:
            orders["patience"] = {
                "boot_id": board.connection.greeting.boot_id,
                "this_boot": board.connection.target.timeout,
                "later_boot": board.writer.reboots.timeout,
            }
        service = _SERVICE.format(python=board.connection.greeting.python, folder=_FOLDER)
        timer = _TIMER_TEXT.format(seconds=seconds or _LOOK_EVERY_SECONDS)
        try:
            board.writer.perform(
                [
                    Run(["mkdir", "-p", _WANTS, _FOLDER]),
                    Remove(_FOLDER),
                    MakeFolder(_FOLDER, Attributes(0o700)),
                    Write(f"{_FOLDER}/agent.py", Content.of(revert_program(_ORDERS))),
                    Write(f"{_UNITS}.service", Content.of(service), Attributes(0o644)),
                    Write(f"{_UNITS}.timer", Content.of(timer), Attributes(0o644)),
                    Symlink(f"{_WANTS}/{_TIMER}", f"{_UNITS}.timer"),
                    # Once the timer is enabled, orders that exist are sure to be carried out.
                    Write(_ORDERS, Content.of(json.dumps(orders))),
                    *([_RELOAD] if seconds else []),
                    Run(["sh", "-c", _START], label="starting the revert timer"),
                ]
            )
        except JetprovError:
            board.writer.perform(_CLEANUP)
            raise
        self.is_armed, self.seconds = True, seconds

    def cancel(self) -> bool:
        """Returns False if the board has begun to revert."""
        if not self.is_armed:
            return True
        had_deadline, self.is_armed, self.seconds = bool(self.seconds), False, 0
        try:
            self._board.writer.perform([Run(_CANCEL.argv), *_CLEANUP, *[_RELOAD] * had_deadline])
        except JetprovError:
            return False
        return True

    def confirm_in_time(self, new_login: Callable[[], AbstractContextManager[Session]]) -> bool:
        """For `confirm_within`: removes the orders over a new connection, as soon as one can be made."""
        board = self._board
        board.doing("confirming over a new connection")

        def remove_orders() -> bool:
            with new_login() as second:
                (answer,) = second.exchange([addressed(Run(_CANCEL.argv).request(), None)])
            return "error" not in answer

        seconds, self.seconds, self.is_armed = self.seconds, 0, False
        try:
            in_time = patiently(remove_orders, seconds + _REVERT_SECONDS, lambda _: False)
        except (Unreachable, StartFailed) as error:
            message = f"no new connection could be made, even after the board's revert: {error.message}"
            raise Unreachable(message, error.remedy) from None
        if in_time:
            board.writer.perform([*_CLEANUP, _RELOAD])
        return in_time

    def await_revert(self) -> None:
        """The board's revert needs the lock, and has it until it is done."""
        self._board.connection.reconnect(lock_patience=_REVERT_SECONDS)


def take_over_timer(board: Board) -> None:
    """This login shows that an earlier run has locked nobody out. A `confirm_within` keeps its deadline."""
    if not board.connection.greeting.is_root:
        return
    reader = board.connection.reader()
    orders, claimed = reader.ask(ReadText(_ORDERS)), reader.ask(Stat(f"{_ORDERS}.claimed"))
    if orders.value is None and claimed.value is None:
        return
    if '"patience"' not in (orders.value or "") or not board.writer.perform([_CANCEL]).outcomes[0].ok:
        message = "an earlier run left a change unconfirmed, and the board is about to revert it"
        raise JetprovError(message, "Run again after that.")
    board.writer.perform(_CLEANUP)
