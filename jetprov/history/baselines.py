"""The figures that `max_regression` compares with: one set for each board, gate and thing measured."""

import json
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, FiniteFloat

from jetprov.errors import JetprovError
from jetprov.history import database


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


def load_baseline(state_dir: Path, key: Key) -> Baseline | None:
    if database.is_absent(state_dir):
        return None
    columns = "figures, conditions, run_id, taken_at"
    with database.transaction(state_dir) as store:
        query = f"SELECT {columns} FROM baselines WHERE host = ? AND gate = ? AND subject = ?"
        row = store.execute(query, key).fetchone()
    if row is None:
        return None
    try:
        figures, conditions = map(json.loads, row[:2])
        return Baseline(figures=figures, conditions=conditions, run_id=row[2], taken_at=row[3])
    except (TypeError, ValueError):
        message = f"the baseline in {state_dir / database.FILE} is damaged"
        raise JetprovError(message, "Take a new one, with --gates --accept-regression.") from None


def save_baseline(state_dir: Path, key: Key, baseline: Baseline, *, replace: bool) -> None:
    """Without `replace`, the first of two runs wins."""
    row = (json.dumps(baseline.figures), json.dumps(baseline.conditions), baseline.run_id, baseline.taken_at)
    with database.transaction(state_dir) as store:
        conflict = "REPLACE" if replace else "IGNORE"
        store.execute(f"INSERT OR {conflict} INTO baselines VALUES (?, ?, ?, ?, ?, ?, ?)", (*key, *row))
