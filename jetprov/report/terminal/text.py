"""Lines of a report for a person. Whatever a user or a board wrote stays text: no markup, no escapes."""

from collections.abc import Iterator

from rich.text import Text

from jetprov.report.format_values import changes, visible
from jetprov.report.model import GateMeasurement, TaskReport

_STYLES = {
    "green": ("ok", "passed"),
    "yellow": ("changed", "would change", "drifted", "reboot_pending", "not_measured", "warning"),
    "bold red": ("failed", "unreachable", "error"),
    "magenta": ("rolled_back", "undone"),
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def plain(value: object, style: str = "") -> Text:
    return Text(visible(value), style)


def one_line(value: object, style: str = "") -> Text:
    """A line end in a name must not start a line of its own."""
    return plain(str(value).replace("\n", "\\n"), style)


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
