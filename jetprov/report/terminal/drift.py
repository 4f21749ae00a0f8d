"""Differences for a terminal. Boards with the same story share it, and the news comes first."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from jetprov.report.model import Difference, HostReport, Report
from jetprov.report.terminal.text import one_line, plain, status_word

_MOST_OF_A_KIND = 8
_LONGEST_VALUE = 160
_STYLES = {"new": "bold yellow", "unreadable": "bold red", "mended": "green", "accepted": "green"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_MOVED = {"board": "the board moved", "declaration": "the declaration moved"}
# How apt's log names the user and the time, which differ between boards that one job has upgraded.
_WHO_AND_WHEN = re.compile(r" \((?:by [^()]*)?[0-9: -]+ on the board's clock\)")
# These are among the differences.
_TOLD = ("gate-failed", "gate-not-measured", "unreadable-fact", "unreadable-task", "cache-stale")


def is_worth_a_mail(host: HostReport) -> bool:
    return host.news or host.status in ("failed", "rolled_back")


def drift_lines(report: Report, verbose: bool, *, quiet: bool = False) -> Iterator[Text]:
    stories: dict[str, tuple[list[Text], list[str]]] = {}
    for name, host in sorted(report.hosts.items(), key=lambda item: not item[1].news):
        if (not quiet or is_worth_a_mail(host)) and (lines := list(_story(host, verbose))):
            text = "\n".join([host.status, *(line.plain for line in lines)])
            shared, names = stories.setdefault(text if verbose else _WHO_AND_WHEN.sub("", text), (lines, []))
            names.append(name)
            for place, (first, own) in enumerate(zip(shared, lines, strict=False)):
                if first.plain != own.plain:
                    shared[place] = Text(_WHO_AND_WHEN.sub("", first.plain), first.style)
    for lines, names in stories.values():
        status = report.hosts[names[0]].status
        word = plain("offline", "bold red") if status == "unreachable" else status_word(status)
        yield Text.assemble(one_line(", ".join(names), "bold"), "  ", word)
        yield from lines
        yield Text()
    if report.interrupted:
        yield plain("The run was interrupted.")
    elif report.halted:
        yield plain(f"The rollout halted: {report.halted}")
    yield plain(_tally(report))


def accepted_lines(report: Report) -> Iterator[Text]:
    """After an apply: what it took into the last good state without having made it."""
    boards: dict[str, list[str]] = {}
    for name, host in report.hosts.items():
        if taken := [one for one in host.differences if one.outcome == "accepted"]:
            shown = [f"    {_headline(one)}" for one in taken[:_MOST_OF_A_KIND]]
            more = [f"    and {len(taken) - len(shown)} more"] * (len(taken) > len(shown))
            boards.setdefault("\n".join(shown + more), []).append(name)
    for text, names in boards.items():
        yield Text.assemble("\n", status_word("warning"), "  ", one_line(", ".join(names), "bold"))
        yield plain(
            "    This run did not change these, and they are part of the last good state from now on:"
        )
        yield plain(text)


def difference_lines(
    differences: Sequence[Difference], verbose: bool, *, words: bool = True
) -> Iterator[Text]:
    """The same remedy is given once, after the last that has it."""
    counts: Counter[str] = Counter()
    chosen = set()
    # What is known must not crowd out the news.
    for place, one in sorted(enumerate(differences), key=lambda pair: not pair[1].new):
        kind = one.key.partition(":")[0]
        counts[kind] += 1
        if verbose or kind in ("task", "gate") or counts[kind] <= _MOST_OF_A_KIND:
            chosen.add(place)
    shown = [differences[place] for place in sorted(chosen)]
    margin = " " * (16 if words else 4)
    for place, one in enumerate(shown):
        word = _word(one)
        start = plain(f"  {word:<14}", _STYLES.get(word, "dim")) if words else Text("  ")
        known = one.first_seen and not one.new
        since = plain(f"  since {moment(one.first_seen or '')}" if known else "", "dim")
        yield Text.assemble(start, one_line(_headline(one)), since)
        if verbose or not (known and (one.expected or one.found)):
            for line in one.diff.splitlines():
                yield plain(margin + line, _DIFF_STYLES.get(line[:1], ""))
            yield from _under(margin, one.message)
        yield from _under(margin, one.caused_by and f"Caused by: {one.caused_by}")
        yield from _under(margin, _circumstances(one), "dim")
        if one.remedy not in (later.remedy for later in shown[place + 1 :]):
            yield from _under(margin, one.remedy, "italic")
    for kind, count in counts.items():
        if hidden := count - sum(one.key.partition(":")[0] == kind for one in shown):
            yield plain(f"  and {hidden} more of the kind '{kind}', which -v shows", "dim")


def moment(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def _story(host: HostReport, verbose: bool) -> Iterator[Text]:
    if host.status == "unreachable":
        seen = f"last seen {moment(host.last_seen)}" if host.last_seen else "never seen"
        yield from _under("  ", seen + ("" if host.news or not host.tolerated else "; this fails nothing"))
    yield from _under("  ", host.message)
    yield from _under("  ", host.remedy, "italic")
    valued = {one.key: one for one in host.differences if one.expected or one.found}
    told = [
        one
        for one in host.differences
        if one.status != "not_checkable"
        and (one.declared_by not in valued or (one.new and not valued[one.declared_by].new))
    ]
    yield from difference_lines(host.differences if verbose else told, verbose)
    for finding in host.findings:
        # A warning that stands night after night is for `audit`.
        worth_it = verbose or finding.rule == "no-good-state" or (told and finding.severity != "info")
        if worth_it and finding.rule not in _TOLD:
            yield from _under("  ", f"{finding.severity}: {finding.message}")
            yield from _under("  ", finding.remedy, "italic")


def _word(one: Difference) -> str:
    if one.outcome:
        return one.outcome
    return ("new" if one.new else "known") if one.status == "drifted" else one.status.replace("_", " ")


def _headline(one: Difference) -> str:
    if one.expected is None and one.found is None:
        return one.key
    old, new = one.expected or "none", one.found or "none"
    if one.against != "declaration":
        return f"{one.key}: {_short(old)} -> {_short(new)}"
    # The name of the one value that differs need not stand twice.
    name, _, value = old.rpartition(" ")
    if name and new.startswith(f"{name} ") and "; " not in old:
        old = value
    return f"{one.key}: {_short(new)}, declared {_short(old)}"


def _short(value: str) -> str:
    return value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}..."


def _circumstances(one: Difference) -> str:
    if one.outcome:
        return ""
    notes = (
        one.against == "declaration" and _MOVED.get(one.moved or ""),
        one.fixable and "--fix would mend it",
    )
    return "; ".join(note for note in notes if note)


def _under(margin: str, text: str, style: str = "") -> Iterator[Text]:
    for line in text.splitlines():
        yield plain(margin + line, style)


def _tally(report: Report) -> str:
    words = {"unreachable": "offline", "changed": "mended"}
    hosts = report.hosts.values()
    counts = Counter(words.get(host.status, host.status) for host in hosts)
    news = sum(host.news for host in hosts)
    unchecked = sum(one.status == "not_checkable" for host in hosts for one in host.differences)
    parts = [
        ", ".join(f"{count} {word}" for word, count in counts.most_common()),
        f"news on {news}" if news else "no news",
        f"{unchecked} not checkable (-v)" if unchecked else "",
    ]
    return f"{len(hosts)} board{'s' * (len(hosts) != 1)}: {'; '.join(filter(None, parts))}"
