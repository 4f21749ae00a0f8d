"""The report of the last apply."""

import tempfile
from pathlib import Path

from jetprov.report.model import Report

_FILE = "last-apply.json"


def save_report(report: Report, state_dir: Path) -> None:
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="ascii", dir=state_dir, delete=False) as file:
        file.write(report.to_json())
    Path(file.name).replace(state_dir / _FILE)
