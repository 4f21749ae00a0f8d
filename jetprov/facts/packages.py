"""What dpkg has installed, and what jetprov has pinned."""

import shlex
from collections import defaultdict
from collections.abc import Iterable

from jetprov.jetson import packages, pins
from jetprov.remote.reader import Reader
from jetprov.remote.reads import NOT_FOUND, Glob, Query


class PackageSurvey:
    def __init__(self, reader: Reader, patterns: Iterable[str]) -> None:
        self._listing = reader.ask(Query(packages.query(patterns)))

    def installed(self) -> dict[str, packages.Package]:
        """Empty on a system without dpkg."""
        if self._listing.value.code == NOT_FOUND:
            return {}
        return packages.parse_installed(self._listing.value.answer("dpkg-query", codes=(0, 1)))

    def leftovers(self) -> list[str]:
        """Those that were removed, all but their configuration files."""
        rows = map(str.split, self._listing.value.stdout.splitlines())
        return [row[1] for row in rows if len(row) > 1 and row[0][1:2] == "c"]


class DpkgSurvey:
    """Of all packages, those that are held and those whose installation was left half done."""

    def __init__(self, reader: Reader) -> None:
        odd_rows = f"{shlex.join(packages.query([]))} | grep -v '^[^h][inc] '"
        self._listing = reader.ask(Query(["sh", "-c", odd_rows]))
        self._journal = reader.ask(Glob("/var/lib/dpkg/updates/[0-9]*"))

    def broken(self) -> list[str]:
        names = [package.name for package in self._listed() if not package.sound]
        return names or (["its journal is not empty"] if self._journal.value else [])

    def held(self) -> list[str]:
        return [package.name for package in self._listed() if package.held]

    def _listed(self) -> Iterable[packages.Package]:
        return packages.parse_installed(self._listing.value.answer("dpkg-query", codes=(0, 1))).values()


class PinSurvey:
    """Every pin that jetprov has put on the board, by path."""

    def __init__(self, reader: Reader) -> None:
        self._lines = reader.ask(Query(["sh", "-c", f"grep -sH '' {pins.path_of('*')}; exit 0"]))

    def files(self) -> dict[str, pins.PinFile]:
        texts: dict[str, str] = defaultdict(str)
        for line in self._lines.value.answer("grep").splitlines():
            path, _, text = line.partition(":")
            texts[path] += f"{text}\n"
        return {path: pins.parse_pin_file(text) for path, text in texts.items()}
