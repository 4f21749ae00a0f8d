"""A report as one flat list of checks a board, which every file format then lays out in its own way."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timezone
from typing import Literal, NamedTuple

from jetprov.findings import Finding
from jetprov.report.format_values import changes
from jetprov.report.model import Difference, GateReport, HostReport, Report, TaskReport

Kind = Literal["board", "rule", "gate", "drift", "task"]
Outcome = Literal["failed", "unknown", "warning", "known", "changed", "info", "waived", "passed", "skipped"]
# Worst first. `unknown` could not be read or measured, and `known` was reported by an earlier run.
OUTCOMES: tuple[Outcome, ...] = (
    "failed", "unknown", "warning", "known", "changed", "info", "waived", "passed", "skipped",
)  # fmt: skip
QUIET: tuple[Outcome, ...] = ("passed", "skipped")

_BOARDS: Mapping[str, Outcome] = {
    "ok": "passed",
    "changed": "changed",
    "unreachable": "unknown",
    "not_attempted": "skipped",
}
_TASKS: Mapping[str, Outcome] = {
    "ok": "passed",
    "changed": "changed",
    "skipped": "skipped",
    "not_checkable": "skipped",
    "undone": "warning",
}
_RULES: Mapping[str, Outcome] = {"passed": "passed", "not_applicable": "skipped", "unreadable": "unknown"}
_SEVERITIES: Mapping[str, Outcome] = {"error": "failed", "warning": "warning", "info": "info"}
_GATES: Mapping[str, Outcome] = {"passed": "passed", "failed": "failed", "not_measured": "unknown"}
_STOOD_FOR: Mapping[str, Kind] = {"task": "task", "gate": "gate"}


class Check(NamedTuple):
    kind: Kind
    name: str
    outcome: Outcome
    # The report's own word for the outcome, such as `rolled_back` or `not_measured`.
    word: str
    message: str = ""
    remedy: str = ""
    evidence: str = ""
    diff: str = ""


def checks_of(report: Report, host: HostReport) -> list[Check]:
    """The first is the board's own status. A rule that fired more than once has a check each time."""
    fired = {finding.rule for finding in host.findings}
    differing = {difference.key for difference in host.differences}
    return [
        _board(report, host),
        *map(_finding, host.findings),
        *(
            Check("rule", rule, _RULES.get(word, "info"), word)
            for rule, word in host.rules.items()
            if rule not in fired
        ),
        *(_gate(gate) for gate in host.gates if f"gate:{gate.name}" not in differing),
        *(Check("gate", one.name, _GATES[one.status], one.status, one.message) for one in host.checks),
        *map(_difference, host.differences),
        *(
            _task(report, name, task)
            for name, task in host.tasks_by_name().items()
            if f"task:{name}" not in differing
        ),
    ]


def troubles(report: Report) -> list[tuple[Check, list[str]]]:
    """What is worth reading, worst first, each with the boards that have it."""
    boards: dict[tuple[str, ...], tuple[Check, dict[str, None]]] = {}
    for name, host in report.hosts.items():
        board, *others = checks_of(report, host)
        told = [check for check in others if check.outcome not in QUIET]
        if board.message or (board.outcome == "failed" and not told):
            told.insert(0, board)
        for check in told:
            # Evidence and diffs are a board's own, so they stand only where every board agrees.
            first, names = boards.get(check[:6], (check, {}))
            names[name] = None
            boards[check[:6]] = (first if first == check else first._replace(evidence="", diff=""), names)
    found = [(check, list(names)) for check, names in boards.values()]
    return sorted(found, key=lambda one: (OUTCOMES.index(one[0].outcome), -len(one[1])))


def tally(report: Report) -> str:
    """Such as "20 boards: 17 ok, 2 drifted, 1 unreachable"."""
    counts = Counter(_status(report, host) for host in report.hosts.values())
    total = f"{len(report.hosts)} board{'s' * (len(report.hosts) != 1)}"
    return ": ".join(filter(None, [total, ", ".join(f"{n} {word}" for word, n in counts.most_common())]))


def caveats(report: Report) -> Iterator[str]:
    """What a reader must know before trusting the rest."""
    if report.missing_shards:
        yield f"Incomplete: there is no report of shard {', '.join(map(str, report.missing_shards))}."
    if report.shard:
        yield f"Shard {report.shard.number}/{report.shard.of} of {report.shard.fleet_size} boards."
    if report.interrupted:
        yield "The run was interrupted."
    elif report.halted:
        yield f"The rollout halted: {report.halted}."
    if report.skipped_gates:
        yield f"Skipped gates: {', '.join(report.skipped_gates)}."
    if report.accepted_regression:
        yield "This run's figures were taken as the new baselines."


def started(report: Report) -> datetime:
    """Every run id begins with its time."""
    return datetime.strptime(report.run_id[:15], "%Y%m%d-%H%M%S").replace(tzinfo=timezone.utc)


def figure(value: float | None) -> str:
    return "none" if value is None else f"{value:.6g}"


def _status(report: Report, host: HostReport) -> str:
    return "would change" if report.command == "plan" and host.status == "changed" else host.status


def _board(report: Report, host: HostReport) -> Check:
    undone_on_request = report.command == "rollback" and host.status == "rolled_back"
    outcome = (
        "changed" if undone_on_request else "known" if host.tolerated else _BOARDS.get(host.status, "failed")
    )
    message = _lines(
        host.message,
        host.remaining and f"Still on the board: {', '.join(host.remaining)}",
        host.last_seen and f"Last seen {host.last_seen}",
    )
    return Check("board", "status", outcome, _status(report, host), message, host.remedy)


def _finding(finding: Finding) -> Check:
    outcome = "waived" if finding.waived else _SEVERITIES[finding.severity]
    message = _lines(finding.message, finding.waived and f"Waived: {finding.waived}")
    word = "waived" if finding.waived else finding.severity
    return Check("rule", finding.rule, outcome, word, message, finding.remedy, finding.evidence)


def _gate(gate: GateReport) -> Check:
    message = _lines(
        gate.message
        or (gate.measured is not None and f"{figure(gate.measured)}, limit {figure(gate.limit)}"),
        gate.status == "failed" and gate.after_task and f"After '{gate.after_task}'",
    )
    output = "" if gate.status == "passed" else gate.output
    return Check("gate", gate.name, _GATES[gate.status], gate.status, message, evidence=output)


def _difference(one: Difference) -> Check:
    compared = one.expected is not None or one.found is not None
    values = compared and f"expected {one.expected or 'none'}, found {one.found or 'none'}"
    # The first line is the headline. A gate's figure is in its message.
    message = _lines(one.message, values) if one.key.startswith("gate:") else _lines(values, one.message)
    evidence = _lines(
        one.moved and f"The {one.moved} moved",
        one.first_seen and f"First seen {one.first_seen}",
        one.caused_by and f"Caused by: {one.caused_by}",
        one.fixable and not one.outcome and "An apply would mend it",
    )
    outcome: Outcome
    word: str
    if one.outcome:
        outcome, word = "changed", one.outcome
    elif one.against == "other" and one.status == "drifted":
        outcome, word = "warning", "differs"
    elif one.status == "drifted":
        outcome, word = ("failed", "new") if one.new else ("known", "known")
    else:
        outcome, word = "unknown" if one.status == "unreadable" else "skipped", one.status
    # It stands in for its task or gate, in the column where other boards have that.
    prefix, _, name = one.key.partition(":")
    kind, name = (_STOOD_FOR[prefix], name) if prefix in _STOOD_FOR else ("drift", one.key)
    return Check(kind, name, outcome, word, message, one.remedy, evidence, one.diff)


def _task(report: Report, name: str, task: TaskReport) -> Check:
    outcome = (
        "warning" if task.ignored else "unknown" if task.unreadable else _TASKS.get(task.status, "failed")
    )
    planned = report.command == "plan" and task.status == "changed"
    message = _lines(
        task.message,
        planned and task.needs_reboot and "Needs a reboot",
        planned and not task.undoable and "Cannot be undone",
        task.ignored and "Ignored",
    )
    evidence = "" if outcome in QUIET else "\n".join(changes(task.before, task.after))
    word = "would change" if planned else task.status
    return Check("task", name, outcome, word, message, task.remedy, evidence, task.diff)


def _lines(*lines: object) -> str:
    return "\n".join(str(line) for line in lines if line)
