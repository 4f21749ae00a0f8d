"""apt's history log: which command changed which package, and who ran it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jetprov.errors import UnreadableOutput
from jetprov.jetson.packages import NAME
from jetprov.redaction import without_logins

PATH = "/var/log/apt/history.log"

_ACTIONS = ("Install", "Reinstall", "Upgrade", "Downgrade", "Remove", "Purge")
_FIELD = re.compile(r"([A-Z][A-Za-z-]*): ?(.*)")
_PACKAGE = re.compile(rf"({NAME})(?::[\w-]+)? \(([^()]*)\)")


@dataclass(frozen=True)
class PackageChange:
    # install, reinstall, upgrade, downgrade, remove or purge
    action: str
    name: str
    # None where the package was not installed.
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Transaction:
    # By the board's own clock and in its time zone.
    started: str
    # Empty where a program used apt as a library. The login part of a URL is left out.
    command: str
    # The user behind sudo.
    requested_by: str
    changes: Sequence[PackageChange]
    error: str
    finished: bool

    def __str__(self) -> str:
        who = f"by {self.requested_by}, " if self.requested_by else ""
        return f"{self.command or 'a program that uses apt'} ({who}{self.started} on the board's clock)"


def parse_history(text: str) -> list[Transaction]:
    """In the order of the text. A power loss leaves NULs in a log, which end the line that they cut."""
    blocks: list[dict[str, str]] = []
    name = ""
    for line in filter(None, map(str.strip, text.replace("\0", "\n").split("\n"))):
        field = _FIELD.fullmatch(line)
        if field and field[1] == "Start-Date":
            blocks.append({})
        if not blocks:
            raise UnreadableOutput("apt's history log", line)
        if field:
            name = field[1]
            blocks[-1][name] = field[2]
        else:
            # A pasted log is wrapped, and a command may hold line ends.
            blocks[-1][name] += f" {line}"
    return [_transaction(block) for block in blocks]


def responsible(history: Iterable[Transaction], package: str, version: str | None) -> Transaction | None:
    """The last that touched a package, if it left that version. Otherwise something besides apt did."""
    touching = [
        (transaction, change)
        for transaction in history
        for change in transaction.changes
        if change.name == package and change.action != "reinstall"
    ]
    return touching[-1][0] if touching and touching[-1][1].after == version else None


def _transaction(block: dict[str, str]) -> Transaction:
    return Transaction(
        started=" ".join(block["Start-Date"].split()),
        command=without_logins(block.get("Commandline", "")),
        requested_by=block.get("Requested-By", "").partition(" (")[0],
        changes=[
            _change(action.lower(), entry[1], entry[2].split(", "))
            for action in _ACTIONS
            for part in block.get(action, "").split("),")
            if (entry := _PACKAGE.match(f"{part.strip()})"))
        ],
        error=block.get("Error", ""),
        finished="End-Date" in block,
    )


def _change(action: str, name: str, versions: list[str]) -> PackageChange:
    if action == "install":
        return PackageChange(action, name, None, versions[0])
    if action in ("remove", "purge"):
        return PackageChange(action, name, versions[0] or None, None)
    return PackageChange(action, name, versions[0], versions[-1])
