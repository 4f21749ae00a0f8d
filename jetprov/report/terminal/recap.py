"""The end of a run: every board with its status, then what needs a person's attention."""

from collections import Counter
from collections.abc import Iterator, Mapping

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from jetprov.report.model import HostReport, Report
from jetprov.report.terminal.drift import accepted_lines
from jetprov.report.terminal.groups import likeness_lines, rows_of
from jetprov.report.terminal.text import indented, plain, status_word

_FACT_COLUMNS = {
    "module": "module",
    "soc": "SoC",
    "sm": "sm",
    "dla_cores": "DLA",
    "l4t": "L4T",
    "jetpack": "JetPack",
    "kernel": "kernel",
    "cuda": "CUDA",
    "cudnn": "cuDNN",
    "tensorrt": "TensorRT",
    "deepstream": "DeepStream",
    "power_mode": "power mode",
    "clocks_locked": "clocks",
}
_COUNTED = ("ok", "changed", "undone", "failed", "not_checkable", "skipped")
# Wide enough that a table is never squeezed: a cut version number is a wrong one.
_UNLIMITED_WIDTH = 10_000


def print_recap(console: Console, report: Report, verbose: bool = False) -> None:
    console.print()
    if report.command == "facts":
        _print_facts(console, report.hosts if verbose or not report.groups else rows_of(report))
        for line in likeness_lines(report):
            console.print(line, soft_wrap=True)
    else:
        _print_table(console, _outcomes(report))
    for line in (*_details(report), *accepted_lines(report)):
        console.print(line, soft_wrap=True)


def _table(*headers: str) -> Table:
    return Table(*(Column(header, no_wrap=True) for header in headers), box=None, pad_edge=False)


def _width(console: Console, table: Table) -> int:
    return console.measure(table, options=console.options.update_width(_UNLIMITED_WIDTH)).maximum


def _print_table(console: Console, table: Table) -> None:
    for line in console.render_lines(table, console.options.update_width(_width(console, table)), pad=False):
        row = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        row.rstrip()
        console.print(row, soft_wrap=True)


def _outcomes(report: Report) -> Table:
    planning = report.command == "plan"
    table = _table("board", "status", "tasks", "gates")
    for name, host in report.hosts.items():
        counts = Counter[str](task.status for task in host.tasks)
        words = {status: "to change" if planning and status == "changed" else status for status in _COUNTED}
        tasks = ", ".join(f"{counts[status]} {words[status]}" for status in _COUNTED if counts[status])
        verdicts = [(gate.name, gate.status) for gate in host.gates]
        verdicts += [(check.name, check.status) for check in host.checks if check.status != "passed"]
        gates = Text(", ").join(
            Text.assemble(plain(name), " ", status_word(status)) for name, status in verdicts
        )
        status = "would change" if planning and host.status == "changed" else host.status
        table.add_row(plain(name), status_word(status), tasks, gates)
    return table


def _print_facts(console: Console, hosts: Mapping[str, HostReport]) -> None:
    """A row a board where that fits, and else a few lines a board."""
    table = _table("board", *_FACT_COLUMNS.values())
    for name, host in hosts.items():
        table.add_row(plain(name), *map(plain, _fact_cells(host)))
    if not console.is_terminal or _width(console, table) <= console.width:
        _print_table(console, table)
        return
    for name, host in hosts.items():
        first, *others = _fact_cells(host)
        labelled = zip(list(_FACT_COLUMNS.values())[1:], others, strict=False)
        console.print(Text.assemble(plain(name, "bold"), "  ", plain(first)))
        if others:
            console.print(
                plain(", ".join(f"{label}\xa0{value}" for label, value in labelled if value != "-"))
            )


def _fact_cells(host: HostReport) -> list[str]:
    jetson = host.facts.get("jetson")
    if not jetson:
        return ["not a Jetson" if host.facts else host.status]
    locked = {True: "locked", False: "unlocked", None: None}[jetson["clocks_locked"]]
    shown = {**jetson, "module": jetson["module"] or "unknown", "clocks_locked": locked}
    return ["-" if shown[key] is None else str(shown[key]) for key in _FACT_COLUMNS]


def _details(report: Report) -> Iterator[Text]:
    """Boards with the same trouble share one entry."""
    troubles: dict[tuple[str, str, str], list[str]] = {}
    for name, host in report.hosts.items():
        if host.message:
            left = f"\nStill on the board: {', '.join(host.remaining)}" if host.remaining else ""
            troubles.setdefault((host.status, host.message + left, host.remedy), []).append(name)
        for finding in host.findings:
            if finding.message != host.message:
                troubles.setdefault((finding.severity, finding.message, finding.remedy), []).append(name)
    for (word, message, remedy), names in troubles.items():
        yield Text()
        yield Text.assemble(status_word(word), "  ", plain(", ".join(names), "bold"))
        yield from indented(message)
        yield from indented(remedy, "italic")
    if report.skipped_gates:
        yield Text.assemble(
            "\n", status_word("warning"), plain(f"  skipped gates: {', '.join(report.skipped_gates)}")
        )
