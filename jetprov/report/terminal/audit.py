"""An audit for a person: what was found, most serious first, and then which boards are fit to ship."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich.console import Console
from rich.text import Text

from jetprov.findings import Finding
from jetprov.report.model import HostReport, Report
from jetprov.report.terminal.text import indented, plain, status_word

_ORDER = ("error", "warning", "info", "waived")
_BOARDS_NAMED, _EVIDENCES, _EVIDENCE_LINES = 8, 3, 4
_UNAUDITED = ("failed", "unreachable", "not_attempted", "rolled_back", "reboot_pending")
_REPAIR_WORDS = {
    "repaired": ("repaired", "green"),
    "not_repaired": ("not repaired", "yellow"),
    "planned": ("would repair", "cyan"),
}

# The boards that have a finding, by their evidence.
_Witnesses = dict[str, list[str]]


def print_audit(console: Console, report: Report, verbose: bool = False) -> None:
    console.print(Text("\n").join(audit_lines(report, verbose)), soft_wrap=True)


def audit_lines(report: Report, verbose: bool) -> Iterator[Text]:
    """Without `verbose`, long lists of boards and of evidence are cut short."""
    yield from _unaudited(report, verbose)
    entries: dict[tuple[str, str], dict[tuple[str, str, str], _Witnesses]] = defaultdict(dict)
    for name, host in report.hosts.items():
        for found in host.findings:
            told = entries[_word(found), found.rule].setdefault(
                (_with_subject(found), found.remedy, found.waived), {}
            )
            told.setdefault(found.evidence, []).append(name)
    for word, rule in sorted(
        entries, key=lambda key: (_ORDER.index(key[0]), -len(_all(entries[key])), key[1])
    ):
        yield from _entry(word, rule, entries[word, rule], verbose)
    yield from _repairs(report, verbose)
    yield from _summary(report, verbose)


def _repairs(report: Report, verbose: bool) -> Iterator[Text]:
    alike = defaultdict(list)
    for name, host in report.hosts.items():
        tasks = {task.name: task for task in host.tasks}
        for repair in host.repairs:
            task = tasks.get(repair.task)
            notes = [repair.task]
            if task and task.status == "changed":
                notes += ["It cannot be undone."] * (not task.undoable) + [
                    "It needs a reboot."
                ] * task.needs_reboot
            if repair.variables and repair.status != "not_repaired":
                declared = ", ".join(f"{key}: {json.dumps(value)}" for key, value in repair.variables.items())
                notes.append(f"-> To keep it so, declare {declared}")
            alike[repair.status, f"{repair.rule} {repair.subject}".strip(), tuple(notes)].append(name)
    for (status, what, lines), names in alike.items():
        word = Text(*_REPAIR_WORDS[status])
        yield Text.assemble(word, "  ", plain(what, "bold"), "  ", plain(_names(names, verbose)))
        yield from (line for note in lines for line in indented(note))
        yield Text()
    if report.halted:
        yield Text.assemble(status_word("warning"), plain(f"  the repairs were halted: {report.halted}"))


def _word(finding: Finding) -> str:
    return "waived" if finding.waived else finding.severity


def _with_subject(finding: Finding) -> str:
    """A waiver may need it."""
    told = finding.subject in finding.message or finding.severity == "info"
    return finding.message if told else f"{finding.message} [subject: {finding.subject}]"


def _boards(witnesses: _Witnesses) -> list[str]:
    return list(dict.fromkeys(name for names in witnesses.values() for name in names))


def _all(messages: Mapping[tuple[str, str, str], _Witnesses]) -> list[str]:
    return list(dict.fromkeys(name for witnesses in messages.values() for name in _boards(witnesses)))


def _names(boards: Sequence[str], verbose: bool) -> str:
    shown = boards if verbose or len(boards) <= _BOARDS_NAMED + 1 else boards[:_BOARDS_NAMED]
    return ", ".join(shown) + (f" and {len(boards) - len(shown)} more" if len(shown) < len(boards) else "")


def _unaudited(report: Report, verbose: bool) -> Iterator[Text]:
    troubles = defaultdict(list)
    for name, host in report.hosts.items():
        if host.status in _UNAUDITED:
            troubles[host.status, host.message, host.remedy].append(name)
    for (status, message, remedy), names in troubles.items():
        yield Text.assemble(status_word(status), "  ", plain(_names(names, verbose), "bold"))
        yield from indented(message)
        yield from indented(remedy and f"-> {remedy}", "italic")
        yield Text()


def _entry(
    word: str, rule: str, messages: Mapping[tuple[str, str, str], _Witnesses], verbose: bool
) -> Iterator[Text]:
    everyone = _all(messages)
    yield Text.assemble(status_word(word), "  ", plain(rule, "bold"), "  ", plain(_names(everyone, verbose)))
    # Messages with one remedy stand together, above it.
    by_advice = defaultdict(list)
    for (message, remedy, waived), witnesses in messages.items():
        by_advice[f"Waived: {waived}" if waived else remedy and f"-> {remedy}"].append((message, witnesses))
    for advice, told in by_advice.items():
        for message, witnesses in told:
            boards = _boards(witnesses)
            whose = "" if len(boards) == len(everyone) else f"{_names(boards, verbose)}: "
            yield from indented(whose + message)
            if word != "waived" or verbose:
                yield from _evidence(witnesses, verbose)
        yield from indented(advice, "italic")
    yield Text()


def _evidence(witnesses: _Witnesses, verbose: bool) -> Iterator[Text]:
    given = [(evidence, names) for evidence, names in witnesses.items() if evidence]
    shown = given if verbose else given[:_EVIDENCES]
    for evidence, names in shown:
        whose = f"{_names(names, verbose)}: " if len(witnesses) > 1 else ""
        lines = (whose + evidence).splitlines()
        if not verbose and len(lines) > _EVIDENCE_LINES + 1:
            lines[_EVIDENCE_LINES:] = [f"and {len(lines) - _EVIDENCE_LINES} more lines (-v shows them)"]
        yield from (plain(f"      {line}", "dim") for line in lines)
    if len(shown) < len(given):
        yield Text(f"      and the evidence of {len(given) - len(shown)} more (-v shows it)", "dim")


def _counted(words: Iterable[str]) -> str:
    counts = Counter(words)
    plural = {word: "s" * (counts[word] != 1 and word in ("error", "warning")) for word in _ORDER}
    return ", ".join(f"{counts[word]} {word}{plural[word]}" for word in _ORDER if counts[word])


def _verdict(host: HostReport) -> tuple[str, str]:
    if host.status in _UNAUDITED:
        return host.status, ""
    outcomes = Counter(host.rules.values())
    checked = [
        _counted(map(_word, host.findings)),
        f"{outcomes['passed']} rules passed"
        + f", {outcomes['unreadable']} not checked" * bool(outcomes["unreadable"]),
        ", ".join(f"gate {gate.name} {gate.status}" for gate in host.gates),
    ]
    return "passed" if host.status == "ok" else "attention", "; ".join(filter(None, checked))


def _summary(report: Report, verbose: bool) -> Iterator[Text]:
    alike = defaultdict(list)
    for name, host in report.hosts.items():
        alike[_verdict(host)].append(name)
    for (word, counts), names in sorted(alike.items(), key=lambda item: item[0][0] != "passed"):
        status = Text(word, "yellow") if word == "attention" else status_word(word)
        yield Text.assemble(
            status, "  ", plain(_names(names, verbose), "bold"), plain(counts and f"  {counts}")
        )
    if report.skipped_gates:
        yield Text.assemble(
            status_word("warning"), plain(f"  skipped gates: {', '.join(report.skipped_gates)}")
        )
    if report.interrupted:
        yield Text.assemble(status_word("warning"), "  the audit was interrupted")
    passed = sum(host.status == "ok" for host in report.hosts.values())
    yield Text()
    yield Text(f"{passed} of {len(report.hosts)} boards passed.", "bold")
    if any(host.status == "drifted" for host in report.hosts.values()):
        yield Text(
            "'jetprov rules RULE' explains a rule. To accept a finding, add it to jetson_waivers.", "dim"
        )
