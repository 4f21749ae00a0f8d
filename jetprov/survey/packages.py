"""The installed packages that match some patterns."""

from collections.abc import Iterable

from jetprov.board.reader import Reader
from jetprov.board.reads import NOT_FOUND, Query
from jetprov.jetson import packages


class PackageSurvey:
    def __init__(self, reader: Reader, patterns: Iterable[str]) -> None:
        self._listing = reader.ask(Query(packages.query(patterns)))

    def installed(self) -> dict[str, packages.Package]:
        """Empty on a system without dpkg."""
        if self._listing.value.code == NOT_FOUND:
            return {}
        return packages.parse_installed(self._listing.value.answer("dpkg-query", codes=(0, 1)))
