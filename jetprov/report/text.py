"""Lines of a report for a person. Whatever a user or a board wrote stays text: no markup, no escapes."""

import json
import re
from collections.abc import Iterator, Mapping

from rich.text import Text

from jetprov.report.model import GateMeasurement, TaskReport

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_HASH = re.compile(r"[0-9a-f]{64}")
_STYLES = {
    "green": ("ok", "passed"),
    "yellow": ("changed", "would change", "drifted", "reboot_pending", "not_measured", "warning"),
    "bold red": ("failed", "unreachable", "error"),
    "magenta": ("rolled_back", "undone"),
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def visible(value: object) -> str:
    """With an escape in place of each character that would steer a terminal, or that XML or UTF-8 refuse."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], str(value))


def plain(value: object, style: str = "") -> Text:
    return Text(visible(value), style)


def status_word(status: str) -> Text:
    return Text(status, next((style for style, words in _STYLES.items() if status in words), "dim"))


def indented(text: str, style: str = "") -> Iterator[Text]:
    for line in text.splitlines():
        yield plain(f"    {line}", style)


def task_lines(host: str, task: TaskReport, planning: bool) -> Iterator[Text]:
    changed = task.status == "changed"
    notes = [
        note
        for note, applies in (
            ("needs a reboot", planning and task.needs_reboot),
            ("cannot be undone", planning and not task.undoable),
            ("ignored", task.ignored),
        )
        if applies
    ]
    status = status_word("would change" if changed and planning else task.status)
    yield _headline(host, status, task.name + (f" ({', '.join(notes)})" if notes else ""))
    if changed:
        for difference in changes(task.before, task.after):
            yield from indented(difference)
    for line in task.diff.splitlines():
        yield from indented(line, _DIFF_STYLES.get(line[:1], ""))
    yield from indented(task.message)
    yield from indented(task.remedy, "italic")


def gate_line(host: str, name: str, measurement: GateMeasurement) -> Text:
    moment = f" after '{measurement.after_task}'" if measurement.after_task else ""
    moment = " after the undo" if measurement.after_undo else moment
    detail = f": {measurement.message}" if measurement.message else ""
    return _headline(host, status_word(measurement.status), f"gate {name}{moment}{detail}")


def undone_line(host: str, task: TaskReport) -> Text:
    return _headline(host, status_word("undone"), task.name)


def _headline(host: str, status: Text, subject: str) -> Text:
    return Text.assemble(plain(host, "bold"), "  ", status, "  ", plain(subject))


def changes(before: Mapping[str, object], after: Mapping[str, object], under: str = "") -> Iterator[str]:
    return (f"{name}: {old} -> {new}" for name, old, new in changed_values(before, after, under))


def changed_values(
    before: Mapping[str, object], after: Mapping[str, object], under: str = ""
) -> Iterator[tuple[str, str, str]]:
    subject = before.get("path") or before.get("unit")
    under = f"{subject} " if isinstance(subject, str) else under
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if isinstance(old or {}, Mapping) and isinstance(new, Mapping):
            yield from changed_values(old if isinstance(old, Mapping) else {}, new, f"{under}{key} ")
        elif old != new:
            yield f"{under}{key}", _shown(old), _shown(new)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value)) or "none"
    if isinstance(value, str):
        return value[:12] if _HASH.fullmatch(value) else value
    return "none" if value is None else json.dumps(value, default=str)
