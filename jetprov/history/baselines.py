"""The figures that `max_regression` compares with: one set for each board, gate and thing measured."""

import json
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any, ClassVar, NamedTuple

from pydantic import BaseModel, Field, FiniteFloat

from jetprov.errors import JetprovError
from jetprov.history import database, outbox
from jetprov.history.database import Location


class Key(NamedTuple):
    host: str
    gate: str
    # What the gate measures. Pointed at something else, it starts a new baseline.
    subject: str


class Baseline(BaseModel, frozen=True):
    figures: dict[str, FiniteFloat]
    conditions: dict[str, Any]
    run_id: str
    taken_at: str = Field(default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds"))


def load_baseline(state: Location, key: Key) -> Baseline | None:
    if database.is_absent(state):
        return None
    columns = "figures, conditions, run_id, taken_at"
    with database.transaction(state, writes=False) as store:
        query = f"SELECT {columns} FROM baselines WHERE host = ? AND gate = ? AND subject = ?"
        row = store.execute(query, list(map(database.text, key))).fetchone()
    if row is None:
        return None
    try:
        figures, conditions = map(json.loads, row[:2])
        return Baseline(figures=figures, conditions=conditions, run_id=row[2], taken_at=row[3])
    except (TypeError, ValueError):
        message = f"the baseline in {state} is damaged"
        raise JetprovError(message, "Take a new one, with --gates --accept-regression.") from None


@dataclass(frozen=True)
class NewBaseline:
    kind: ClassVar = "baseline"

    # A row of `baselines`.
    row: list[str]
    replace: bool

    def store(self, state: Location, *, is_late: bool) -> None:
        with database.transaction(state) as store:
            if self.replace:
                query = "DELETE FROM baselines WHERE host = ? AND gate = ? AND subject = ?"
                if is_late:
                    store.execute(f"{query} AND taken_at < ?", [*self.row[:3], self.row[-1]])
                else:
                    store.execute(query, self.row[:3])
            store.execute(
                "INSERT INTO baselines VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", self.row
            )


def save_baseline(state: Location, key: Key, baseline: Baseline, *, replace: bool) -> None:
    """Without `replace`, the first of two runs wins."""
    row = (json.dumps(baseline.figures), json.dumps(baseline.conditions), baseline.run_id, baseline.taken_at)
    outbox.send(state, NewBaseline([*map(database.text, key), *row], replace))
