"""From the flags of `history` to the list of runs, or to one board's timeline."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.text import Text

from jetprov.cli.commands.drift import History
from jetprov.drift.timeline import Event, events_of
from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.history import retention
from jetprov.history.boards import Notes, load_memories
from jetprov.history.postgresql import VARIABLE
from jetprov.history.runs import Run, list_runs, now
from jetprov.history.sharing import open_state
from jetprov.history.timeline import known_hosts, visits_of
from jetprov.inventory.loader import folder_of
from jetprov.inventory.settings import load_settings
from jetprov.report.terminal.drift import difference_lines, moment
from jetprov.report.terminal.text import indented, one_line, plain, status_word


def run_history(flags: History) -> None:
    folder, host = _subject(flags)
    state = open_state(folder, flags.state)
    if flags.keep_days:
        retention.keep_days(state, flags.keep_days, now())
    days = retention.days_kept(state)
    result: dict[str, object] = {"format": 1, "command": "history", "findings": [], "keep_days": days}
    if host is None:
        runs = list_runs(state, flags.last)[::-1]
        result["runs"] = list(map(asdict, runs))
        lines = [
            *_runs(runs),
            plain(f"{'Runs are' if runs else 'No runs yet. They are'} kept for {days} days."),
        ]
    else:
        events = events_of(visits_of(state, host))
        if not events:
            remedy = did_you_mean(host, known_hosts(state))
            raise InputError(f"{state} has no run on '{host}'", remedy=remedy)
        notes = load_memories(state, [host])[host].notes
        result |= {
            "host": host,
            "last_seen": notes.last_seen,
            "last_good": notes.good and notes.good.model_dump(),
            "timeline": [event.model_dump() for event in events[-flags.last :]],
        }
        lines = list(_timeline(events, notes, flags.last))
    if flags.json:
        print(json.dumps(result, indent=2))
    else:
        Console(highlight=False).print(Text("\n").join(lines), soft_wrap=True)


def _subject(flags: History) -> tuple[Path, str | None]:
    """With -i, or with the state's place and no inventory, the host has been taken for the inventory."""
    words = [str(word) for word in (flags.inventory_flag, flags.inventory, flags.host) if word is not None]
    given = flags.state_dir
    is_located = given or flags.state or os.environ.get(VARIABLE)
    if is_located and len(words) == 1 and not flags.inventory_flag and not Path(words[0]).exists():
        return given or Path(".jetprov"), words[0]
    if len(words) > 2:
        raise InputError("too many arguments", remedy="Write: jetprov history INVENTORY [HOST]")
    if words and not Path(words[0]).exists():
        raise InputError(
            "there is no such inventory", Origin(words[0]), "Write: jetprov history INVENTORY [HOST]"
        )
    folder = folder_of(Path(words[0] if words else next(iter(load_settings().inventory), ".")))
    return given or folder / ".jetprov", words[1] if len(words) > 1 else None


def _runs(runs: Sequence[Run]) -> Iterator[Text]:
    for run in runs:
        boards = ", ".join(f"{count} {status}" for status, count in run.statuses.items())
        news = f"; news on {run.news}" if run.news else ""
        yield plain(f"{moment(run.at)}  {run.run_id}  {run.command:<8}  exit {run.exit_code}  {boards}{news}")


def _timeline(events: Sequence[Event], notes: Notes, last: int) -> Iterator[Text]:
    """Runs in a row that say the same, and have nothing to add, are one entry."""

    def story(event: Event) -> object:
        eventful = event.changes or event.differences or event.tasks or event.gates
        return event.run_id if eventful else (event.command, event.status, event.message)

    for first, *more in [list(group) for _, group in groupby(events, story)][-last:]:
        until = f", and {len(more)} more until {moment(more[-1].at)}" if more else ""
        start = plain(f"{moment(first.at)}  {first.run_id}  {first.command:<8}  ")
        yield Text.assemble(start, status_word(first.status), until)
        yield from indented(first.message)
        yield from (one_line(f"  ran '{name}'") for name in first.tasks)
        yield from difference_lines(first.changes, False, words=False)
        yield from difference_lines(
            [one.model_copy(update={"remedy": ""}) for one in first.differences], False
        )
        for name, gate in first.gates.items():
            figure = "" if gate["measured"] is None else f": {gate['measured']:g}"
            yield one_line(f"  gate {name} {gate['status']}{figure}")
    seen = f"Last seen {moment(notes.last_seen)}" if notes.last_seen else "Never seen"
    good = f"is of {moment(notes.good.at)}, run {notes.good.run_id}" if notes.good else "has not been taken"
    unvouched = ": what drift first saw" if notes.good and notes.good.first_sight else ""
    yield plain(f"{seen}. The last good state {good}{unvouched}.")
