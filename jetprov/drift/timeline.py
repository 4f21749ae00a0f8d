"""One board's timeline: what each run did to it, and what had changed since the run before."""

from collections.abc import Iterable

from pydantic import BaseModel

from jetprov.drift.states import filled, shifts
from jetprov.drift.summarize import told
from jetprov.history.states import State
from jetprov.history.timeline import Visit
from jetprov.report.model import Difference


class Event(BaseModel):
    run_id: str
    command: str
    at: str
    status: str
    message: str
    # Since the last run that read the board's state.
    changes: list[Difference]
    # What the run reported as new, mended or accepted, besides those.
    differences: list[Difference]
    # The tasks that changed the board, or were undone.
    tasks: list[str]
    gates: dict[str, dict[str, object]]


def events_of(visits: Iterable[Visit]) -> list[Event]:
    events = []
    last: State | None = None
    for visit in visits:
        host, changes = visit.report, []
        reported = {one.key: one for one in host.differences if (one.new and one.counts) or one.outcome}
        if visit.state:
            changes = told(shifts(last, visit.state), "other") if last else []
            last = filled(visit.state, last)
        for change in changes:
            if change.key in reported and not reported[change.key].outcome:
                change.caused_by = reported.pop(change.key).caused_by
        acted = visit.command != "plan"
        events.append(
            Event(
                run_id=visit.run_id,
                command=visit.command,
                at=visit.at,
                status=host.status,
                message=host.message,
                changes=changes,
                differences=list(reported.values()),
                tasks=[one.name for one in host.tasks if acted and one.status in ("changed", "undone")],
                gates={one.name: {"status": one.status, "measured": one.measured} for one in host.gates},
            )
        )
    return events
