"""Reads a board's state beside a run, and keeps its last good state."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from jetprov.drift.states import Shift, filled, shifted, shifts, state_of
from jetprov.drift.summarize import told, unignored
from jetprov.drift.task_keys import declaration_of, stored_key, tasks_by_key, words_in
from jetprov.drift.unreported import UNREAD, is_new
from jetprov.engine.board import Board
from jetprov.engine.fleet.hooks import HostHooks
from jetprov.engine.stop import BoardStops
from jetprov.errors import JetprovError
from jetprov.facts import deployed
from jetprov.facts.drift_state import TEXT_FILES, Mark, StateSurvey
from jetprov.history.boards import Memory, Taken, Update
from jetprov.history.runs import now
from jetprov.history.states import State
from jetprov.redaction import MASK, holds_secret
from jetprov.remote.reader import Reader
from jetprov.remote.session import Greeting
from jetprov.report.model import HostReport
from jetprov.transport.link import HostKeyRefused, LoginRefused, Unreachable

_SET_AT_BOOT = ("kernel", "kernel_build", "firmware")
_MOST_DEPLOYED = 100


@dataclass(frozen=True)
class Setting:
    """Of one board in one run."""

    memory: Memory
    playbook: str
    # No tag leaves a task out.
    whole: bool
    ignored: Sequence[str]
    # When the run began.
    at: str = field(default_factory=now)


class Watch(HostHooks):
    """This one only looks. What it learns is in `update`, to be stored with the run."""

    thorough = True

    def __init__(self, setting: Setting) -> None:
        self.update = Update()
        self.state: State | None = None
        # It is unreachable, but not offline.
        self.refused = False
        self._setting = setting
        self._notes = setting.memory.notes
        self._good = setting.memory.good
        self._marks: dict[str, Mark] = self._notes.marks if setting.memory.seen else {}
        self._survey: StateSurvey | None = None

    def ask(self, reader: Reader, greeting: Greeting) -> None:
        thorough = self.thorough or bool(self._notes.pending_boot)
        self._ask(reader, greeting, thorough=thorough)

    def _ask(self, reader: Reader, greeting: Greeting, *, thorough: bool) -> None:
        self._survey = StateSurvey(reader, greeting.is_root, self._marks, thorough=thorough)
        self._deployed = deployed.DeployedSurvey(reader, self._marks.get("deployed", ("", ""))[0])

    def connected(self, board: Board) -> None:
        state = self._see(board)
        if self._good:
            # An engine that has only now come on the board's list may have been there all along.
            known, values = self._good.values("board"), state.values("board")
            if listed := [key for key in values.keys() - known.keys() if key.startswith(deployed.KINDS)]:
                moves = [Shift(key, None, values[key]) for key in listed]
                self._good = self.update.good = shifted(self._good, moves)
                self.update.amends = self._notes.good
        if self._notes.pending_boot not in (None, board.connection.greeting.boot_id):
            # The reboot that an apply asked for is a part of that apply.
            self.update.notes["pending_boot"] = None
            if self._good:
                booted = [move for move in shifts(self._good, state) if move.key in _SET_AT_BOOT]
                self._good = self.update.good = shifted(self._good, booted)
                self.update.amends = self._notes.good

    def lost(self, error: Unreachable) -> None:
        self.refused = isinstance(error, HostKeyRefused | LoginRefused)

    def _see(self, board: Board) -> State:
        assert self._survey
        reading, self._survey = self._survey.reading(board.facts), None
        last = self.state or self._setting.memory.seen
        self._deployed.add_to(reading, last.values("board") if last else {})
        self.state = self.update.seen = state_of(reading, last)
        self._marks = self.update.notes["marks"] = {**reading.marks, "deployed": (self._deployed.stamp, "")}
        return self.state

    def _take(self, board: Board, state: State, *, first_sight: bool = False) -> None:
        self.update.good, self.update.amends = state, None
        self.update.notes["good"] = Taken(at=now(), run_id=board.journal.status.run, first_sight=first_sight)

    def _unexplained(self, good: State, state: State) -> list[Shift]:
        return unignored(shifts(good, state), self._setting.ignored)

    def _note_met(self, host: HostReport, statuses: Sequence[str]) -> None:
        """A task that is met now has no known drift, and any later drift is held to this declaration."""
        playbook, tasks = self._setting.playbook, tasks_by_key(host)
        met = {
            stored_key(key): declaration_of(task) for key, task in tasks.items() if task.status in statuses
        }
        passed = {stored_key(f"gate:{gate.name}") for gate in host.gates if gate.status == "passed"}
        known = self._notes.known_declared.get(playbook, {})
        settled = met.keys() | passed
        still = {key: value for key, value in known.items() if key.removesuffix(UNREAD) not in settled}
        self.update.notes["known_declared"] = {**self._notes.known_declared, playbook: still}
        if met:
            self.update.notes["met"] = {**self._notes.met, playbook: self._notes.met.get(playbook, {}) | met}


class ChangeWatch(Watch):
    """Beside `apply` and `rollback`. It adds no round trip to a run that changes nothing."""

    thorough = False

    def __init__(self, setting: Setting, *, undoing: bool, vouches: bool) -> None:
        """A run that does not vouch for the whole board moves only what it has changed itself."""
        super().__init__(setting)
        self._undoing = undoing
        self._vouches = vouches and setting.whole and self._notes.playbook in (None, setting.playbook)

    def finish(self, board: Board, ending: BoardStops) -> None:
        # The run's own work is done, and a link lost now must not say otherwise.
        with suppress(Unreachable):
            self._settle(board, ending)

    def _list_deployed(self, board: Board) -> bool:
        """Puts the run's engines and libraries on the board's list. Returns whether it lacked any."""
        paths = {
            word
            for task in board.report.tasks
            if task.status in ("ok", "changed")
            for word in words_in(task.after)
            if deployed.is_engine_or_library(word)
            or (task.module == "jetson_engine" and word.startswith("/"))
            if not holds_secret(word) and MASK not in word
        }
        wanted = sorted(paths)[:_MOST_DEPLOYED]
        if self._deployed.listed is None or set(wanted) <= set(self._deployed.listed):
            return False
        # A full disk must not fail the run. The next apply tries again.
        with suppress(JetprovError):
            board.connection.call(deployed.listing_request(wanted))
        return True

    def _settle(self, board: Board, ending: BoardStops) -> None:
        assert self.state
        before, host, good = filled(self.state, self._setting.memory.seen), board.report, self._good
        after = self.state
        acted = any(task.status in ("changed", "undone", "failed") for task in host.tasks)
        acted = acted or bool(host.reboots) or board.journal.has_changes
        if ending.status in ("ok", "changed", "reboot_pending") and not self._undoing:
            acted |= self._list_deployed(board)
        # The first look passed over the firmware, which must be taken in with whatever else has drifted.
        if acted or (good and self._vouches and self._unexplained(good, before)):
            self._ask(board.connection.reader(), board.connection.greeting, thorough=True)
            after = self._see(board)
        # A halt leaves a changed board with a message.
        finished = ending.status in ("ok", "changed") and not ending.message and not self._undoing
        if not finished and ending.status != ("rolled_back" if self._undoing else "reboot_pending"):
            return
        if finished:
            self._note_met(host, ("ok", "changed"))
        if ending.status == "reboot_pending":
            self.update.notes["pending_boot"] = board.connection.greeting.boot_id
        own = shifts(before, after) if acted else []
        if good and own:
            # A task may edit one line of a file, and leave the lines that someone else has edited.
            edited = {
                move.key for move in shifts(good, before) if move.key.startswith(("file:", *TEXT_FILES))
            }
            own = [move for move in own if move.key not in edited]
        if finished and (good is None or self._vouches):
            others = self._unexplained(shifted(good, own), after) if good else []
            host.differences = told(others, "last_good")
            for difference in host.differences:
                difference.moved, difference.outcome = "board", "accepted"
                difference.new = is_new(difference, self._notes.known.get(difference.key))
            host.news = any(one.new for one in host.differences)
            self._take(board, filled(after, good))
            unread = {key: one for key, one in self._notes.known.items() if not after.knows(key)}
            self.update.notes |= {"known": unread, "playbook": self._notes.playbook or self._setting.playbook}
        elif good:
            self.update.good, self.update.amends = shifted(good, own), self._notes.good
            left = {one.key for one in told(shifts(self.update.good, after), "last_good")}
            self.update.notes["known"] = {
                key: one for key, one in self._notes.known.items() if key in left or not after.knows(key)
            }
