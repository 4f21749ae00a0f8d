"""Shows groups of alike boards, and how the other boards differ."""

from collections.abc import Iterator

from rich.text import Text

from jetprov.report.model import HostReport, Report
from jetprov.report.terminal.text import one_line

_MOST_NAMED = 6
_MOST_WITH_OWN_ROWS = 3
_LOCKS = {True: "locked", False: "unlocked"}
# Free text, and what follows from another fact.
_NOT_COMPARED = ("model", "part_number", "soc", "sm", "dla_cores", "jetpack")


def rows_of(report: Report) -> dict[str, HostReport]:
    """One board for each larger group, under a name for them all; then the boards without facts."""
    members = [group.hosts for group in report.groups]
    for status in dict.fromkeys(host.status for host in report.hosts.values() if not host.facts):
        members.append(
            [name for name, host in report.hosts.items() if not host.facts and host.status == status]
        )
    rows: dict[str, HostReport] = {}
    for first, *others in members:
        if len(others) < _MOST_WITH_OWN_ROWS:
            rows |= {name: report.hosts[name] for name in (first, *others)}
        else:
            rows[f"{first} and {len(others)} more"] = report.hosts[first]
    return rows


def likeness_lines(report: Report) -> Iterator[Text]:
    if len(report.hosts) < 2:
        return
    sizes = [len(group.hosts) for group in report.groups]
    alike = sizes[0] if sizes and sizes[0] > 1 else 0
    offline = sum(host.status == "unreachable" for host in report.hosts.values())
    counts = {
        "alike": alike,
        "differs" if sum(sizes) - alike == 1 else "differ": sum(sizes) - alike,
        "offline": offline,
        "not read": len(report.hosts) - sum(sizes) - offline,
    }
    yield Text()
    yield Text(", ".join(f"{count} {word}" for word, count in counts.items() if count), "bold")
    for group in report.groups[1:] if alike else ():
        usual = report.hosts[report.groups[0].hosts[0]].facts.get("jetson") or {}
        keys = [key for key in group.differs if key not in _NOT_COMPARED] or list(group.differs)
        told = "; ".join(_told(key, group.differs[key], usual.get(key)) for key in keys)
        more = f" and {len(group.hosts) - _MOST_NAMED} more" * (len(group.hosts) > _MOST_NAMED)
        yield one_line(f"    {', '.join(group.hosts[:_MOST_NAMED])}{more}: {told}")


def _told(key: str, value: object, usual: object) -> str:
    own, others = (_LOCKS[one] if isinstance(one, bool) else one or "unknown" for one in (value, usual))
    return f"{key.removesuffix('_locked')} {own}, not {others}"
