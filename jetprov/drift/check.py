"""One board under `drift`: what differs, who did it, and whether that is news."""

from collections.abc import Sequence

from jetprov.drift import declared
from jetprov.drift.match_tasks import link
from jetprov.drift.snapshot import Setting, Watch
from jetprov.drift.states import Shift, filled
from jetprov.drift.summarize import is_ignored, told
from jetprov.drift.task_keys import stored_key
from jetprov.drift.unreported import is_new, recognise
from jetprov.engine.board import Board
from jetprov.engine.stop import BoardStops
from jetprov.errors import Unreadable
from jetprov.facts.apt_history import last_transactions
from jetprov.facts.drift_state import NEEDS_ROOT
from jetprov.facts.running import ProblemSurvey
from jetprov.findings import Finding
from jetprov.history.boards import Known
from jetprov.history.states import State
from jetprov.jetson import apt_log
from jetprov.remote.reader import Reader
from jetprov.remote.session import Greeting
from jetprov.report.model import Difference, HostReport

_NO_GOOD_STATE = Finding(
    "no-good-state",
    "info",
    "it had no last good state, so only what is declared was compared",
    "Later runs compare it with what this one saw, until an apply or 'jetprov drift --accept'.",
)
_UNDECLARED = "Nothing declares it. Declare it and apply, put it back by hand, or keep it with --accept."
_MOST_PACKAGES_TRACED = 500


class DriftWatch(Watch):
    def __init__(self, setting: Setting, *, accept: bool) -> None:
        super().__init__(setting)
        self._accept = accept

    def ask(self, reader: Reader, greeting: Greeting) -> None:
        super().ask(reader, greeting)
        self._services = ProblemSurvey(reader)

    def connected(self, board: Board) -> None:
        super().connected(board)
        # Before any gate pauses a service.
        try:
            self._problems = self._services.problems()
        except Unreadable as error:
            self._problems = []
            board.report.note(Finding("services-unreadable", "warning", error.message))

    def finish(self, board: Board, ending: BoardStops) -> None:
        assert self.state
        host, state, playbook = board.report, self.state, self._setting.playbook
        undeclared = [*self._against_good(board, state), *self._unread(host, state)]
        crashing = self._name_problems(host, undeclared)
        own = [*declared.of_tasks(host, self._notes.met.get(playbook)), *declared.of_gates(host)]
        declared.pass_over(own, self._setting.ignored)
        known = recognise(undeclared, self._notes.known, [one.key for one in undeclared], self._setting.at)
        link(host, own, undeclared)
        self._note_declared(host, own, complete=self._setting.whole and ending.status in ("ok", "drifted"))
        # What could not be read tonight has not been mended by that.
        known = {key: one for key, one in self._notes.known.items() if not state.knows(key)} | known
        if self._accept:
            self._take(board, filled(state, self._good))
            for difference in undeclared:
                if difference.status == "drifted" and difference not in crashing:
                    difference.outcome, difference.remedy = "accepted", ""
                    del known[difference.key]
        elif self._good is None:
            host.note(_NO_GOOD_STATE)
            self._take(board, state, first_sight=True)
        elif (learnt := filled(self._good, state)) is not self._good:
            self.update.good, self.update.amends = learnt, self._notes.good
        self.update.notes |= {"known": known, "playbook": playbook}
        # A failing gate is a symptom, and comes after its possible causes.
        host.differences = sorted([*own, *undeclared], key=lambda one: one.key.startswith("gate:"))

    def _against_good(self, board: Board, state: State) -> list[Difference]:
        if self._good is None:
            return []
        moves = self._unexplained(self._good, state)
        differences = told(moves, "last_good")
        if any(is_new(one, self._notes.known.get(one.key)) for one in differences):
            differences = told(moves, "last_good", _causes(board, moves))
        for difference in differences:
            difference.moved, difference.remedy = "board", _UNDECLARED
        return differences

    def _name_problems(self, host: HostReport, undeclared: list[Difference]) -> list[Difference]:
        """Returns the crash loops, which are always drift and cannot be accepted."""
        by_key, crashing = {one.key: one for one in undeclared}, []
        for status in self._problems:
            key, remedy = f"running:{status.name}", f"See '{status.log_command}' on the board."
            if is_ignored(key, self._setting.ignored):
                continue
            if status.phase == "restarting":
                if key not in by_key:
                    by_key[key] = Difference(key=key, against="last_good", moved="board")
                    undeclared.append(by_key[key])
                by_key[key].expected, by_key[key].found = "running", "restarting in a loop"
                crashing.append(by_key[key])
            if key in by_key:
                by_key[key].message, by_key[key].remedy = status.describe(), remedy
            else:
                host.note(Finding("service-failed", "warning", status.describe(), remedy, status.name))
        return crashing

    def _unread(self, host: HostReport, state: State) -> list[Difference]:
        reasons = {key: why for key, why in state.unknown.items() if why}
        if facts := [found.message for found in host.findings if found.rule == "unreadable-fact"]:
            reasons["facts"] = "; ".join(facts)
        differences = []
        for key, why in reasons.items():
            one = Difference(key=key.rstrip(":"), status="unreadable", against="last_good", message=why)
            if why == NEEDS_ROOT:
                one.remedy = "Use -K, or set ansible_become_password."
                one.status = "unreadable" if self._good and self._good.knows(key) else "not_checkable"
            if not is_ignored(one.key, self._setting.ignored):
                differences.append(one)
        return differences

    def _note_declared(self, host: HostReport, own: Sequence[Difference], *, complete: bool) -> None:
        playbook = self._setting.playbook
        self._note_met(host, ("ok",))
        if playbook not in self._notes.met:
            # Nothing tells why these are not met, and a later run must not take them for new tasks.
            unmet = {stored_key(one.key): "" for one in own if one.key.startswith("task:")}
            met = self.update.notes.setdefault("met", dict(self._notes.met))
            met[playbook] = unmet | met.get(playbook, {})
        earlier: dict[str, Known] = self.update.notes["known_declared"][playbook]
        kept = {key: one for key, one in earlier.items() if not (complete and key.startswith("task:"))}
        keys = [stored_key(one.key) for one in own]
        self.update.notes["known_declared"][playbook] = kept | recognise(own, earlier, keys, self._setting.at)


def _causes(board: Board, moves: Sequence[Shift]) -> dict[str, str]:
    versions = {
        move.key.removeprefix("package:"): move.new and move.new.partition(",")[0]
        for move in moves
        if move.key.startswith("package:")
    }
    traced = sorted(versions, key=lambda name: "nv" not in name)[:_MOST_PACKAGES_TRACED]
    if not traced:
        return {}
    try:
        history = last_transactions(board.connection.reader(), traced)
    except Unreadable as error:
        board.report.note(Finding("apt-log-unreadable", "info", error.message))
        return {}
    found = {name: apt_log.responsible(history, name, versions[name]) for name in traced}
    return {f"package:{name}": str(transaction) for name, transaction in found.items() if transaction}
