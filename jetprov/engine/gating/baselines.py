"""One board's baselines. The board keeps them for every controller, and the history has a copy."""

import hashlib
import json

from pydantic import BaseModel

from jetprov.engine.board import Board
from jetprov.engine.project.loader import Project
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.gates.contract import AnyGate, Measurement
from jetprov.history.baselines import Baseline, Key, load_baseline, save_baseline
from jetprov.remote.records import ReadRecord, write_request


class BoardBaselines(BaseModel):
    # The key is a hash of the gate's name and subject, because a gate's command may hold a secret.
    baselines: dict[str, Baseline] = {}


_RECORD = ReadRecord("baselines", BoardBaselines)


class Baselines:
    """The board's record is first read when a gate needs it, so a run that measures nothing pays nothing."""

    def __init__(self, board: Board, project: Project) -> None:
        self._board = board
        self._state = project.state
        self._command = project.options.command
        self._accepting = project.options.accept_regression
        self._changed = False
        self._on_board: dict[str, Baseline] | None = None
        # These describe a state that may yet be undone.
        self._provisional: dict[Key, Baseline] = {}

    def note_change(self) -> None:
        """From now on, a new baseline is stored only by `keep`."""
        self._changed = True

    def of(self, gate: AnyGate) -> Baseline | None:
        """Returns None if the gate is to take a new baseline. Raises if a stored one cannot be read."""
        key = self._key(gate)
        if key is None or self._accepting:
            return None
        if self._on_board is None:
            self._on_board = self._read()
        if known := self._provisional.get(key) or self._on_board.get(_name(key)):
            return known
        if known := load_baseline(self._state, key):
            self._store_on_board({key: known})
        return known

    def propose(self, gate: AnyGate, taken: Measurement) -> None:
        """Takes the baseline from a measurement that had none to compare with."""
        key = self._key(gate)
        if key is None:
            return
        if taken.status != "passed":
            self._provisional.pop(key, None)
            return
        figures, conditions = taken.details["figures"], taken.details.get("conditions", {})
        baseline = Baseline(figures=figures, conditions=conditions, run_id=self._board.journal.status.run)
        if self._changed or self._accepting or self._command == "plan":
            self._provisional[key] = baseline
        else:
            self._store({key: baseline})

    def keep(self) -> None:
        """Stores the provisional baselines. Call it when the run's changes are sure to stay."""
        kept, self._provisional = self._provisional, {}
        if kept and self._command != "plan":
            self._store(kept)

    def _key(self, gate: AnyGate) -> Key | None:
        subject = gate.baseline_subject
        return Key(self._board.name, gate.arguments.name, subject) if subject else None

    def _read(self) -> dict[str, Baseline]:
        try:
            return self._board.connection.reader().get(_RECORD).baselines
        except JetprovError as error:
            if self._accepting:
                return {}
            message = f"the board's baselines cannot be read: {error.message}"
            raise JetprovError(message, "Take new ones, with --gates --accept-regression.") from None

    def _store(self, baselines: dict[Key, Baseline]) -> None:
        self._store_on_board(baselines)
        for key, baseline in baselines.items():
            save_baseline(self._state, key, baseline, replace=self._accepting)

    def _store_on_board(self, baselines: dict[Key, Baseline]) -> None:
        if self._command != "apply":
            return
        new = {_name(key): baseline for key, baseline in baselines.items()}
        try:
            # Another controller may have stored some since they were read.
            stored = self._read()
            self._on_board = {**stored, **new} if self._accepting else {**new, **stored}
            self._board.connection.call(write_request(_RECORD.name, BoardBaselines(baselines=self._on_board)))
        except JetprovError as error:
            message = f"the baselines could not be stored on the board: {error.message}"
            remedy = "Keep the state folder, which has them, until an apply has stored them on the board."
            self._board.report.note(Finding("journal-not-written", "warning", message, remedy))


def _name(key: Key) -> str:
    return hashlib.sha256(json.dumps([key.gate, key.subject]).encode()).hexdigest()[:32]
