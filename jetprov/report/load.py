"""Reads back a JSON report, with whatever keys its command or a later release has added."""

import json
from datetime import datetime
from pathlib import Path

from pydantic import ConfigDict, ValidationError, field_validator

from jetprov.errors import InputError, Origin
from jetprov.report.checks import started
from jetprov.report.model import HostReport, Report

_MOST_MIB = 1024
_REMEDY = "Give a file that '--report FILE.json' wrote."


class SavedHost(HostReport):
    model_config = ConfigDict(extra="allow")

    @field_validator("facts")
    @classmethod
    def _has_jetson_facts(cls, facts: dict[str, object]) -> dict[str, object]:
        if not isinstance(facts.get("jetson") or {}, dict):
            raise ValueError("'jetson' must be an object")
        return facts

    @field_validator("last_seen")
    @classmethod
    def _is_a_time(cls, time: str | None) -> str | None:
        return time and datetime.fromisoformat(time).isoformat()


class SavedReport(Report):
    model_config = ConfigDict(extra="allow")

    hosts: dict[str, SavedHost]  # type: ignore[assignment]


def load_report(path: Path) -> Report:
    origin = Origin(str(path))
    try:
        with path.open("rb") as file:
            data = file.read((_MOST_MIB << 20) + 1)
        if len(data) > _MOST_MIB << 20:
            raise InputError(f"it is larger than {_MOST_MIB} MiB", origin, _REMEDY)
        # From bytes, json finds the encoding itself: PowerShell's > writes UTF-16.
        report = SavedReport.model_validate(json.loads(data))
        started(report)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", origin) from None
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",):
            raise InputError("a newer jetprov wrote this report", origin, "Upgrade jetprov.") from None
        place = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(
            f"this is not a report on boards: {place}: {first['msg']}", origin, _REMEDY
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not a JSON report: {error}", origin, _REMEDY) from None
    return report
