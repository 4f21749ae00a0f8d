"""A systemd service as CUDA sees it: its user and its environment, which are not the SSH login's."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from jetprov.errors import JetprovError
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, ReadText

_PROPERTIES = "LoadState,ActiveState,User,DynamicUser,Environment,EnvironmentFiles,WorkingDirectory"
_ASSIGNMENT = re.compile(r"""^\s*(\w+)\s*=\s*(["']?)(.*?)\2\s*$""", re.MULTILINE)


@dataclass(frozen=True)
class Service:
    name: str
    running: bool
    # None for a service that names none: it runs as root, with no HOME.
    user: str | None
    has_dynamic_user: bool
    folder: str | None
    environment: Mapping[str, str] = field(repr=False)
    # The variables that come from an EnvironmentFile=, which wins over any Environment=.
    from_files: frozenset[str]

    @property
    def library_path(self) -> list[str]:
        return list(filter(None, self.environment.get("LD_LIBRARY_PATH", "").split(":")))


class ServiceSurvey:
    def __init__(self, board: Reader, name: str) -> None:
        self._board, self._name = board, name
        self._shown = board.ask(Query(["systemctl", "show", f"--property={_PROPERTIES}", "--", name]))

    def service(self) -> Service | None:
        """Its errors quote nothing, since an environment may hold secrets."""
        lines = [line.partition("=") for line in self._shown.value.answer("systemctl show").splitlines()]
        shown = {key: value for key, _, value in lines}
        if shown.get("LoadState") == "not-found":
            return None
        try:
            environment = dict(word.partition("=")[::2] for word in shlex.split(shown.get("Environment", "")))
            running = shown["ActiveState"] in ("active", "activating", "reloading")
        except (ValueError, KeyError):
            raise JetprovError(f"cannot understand what systemctl shows for {self._name}") from None
        files = [
            self._board.ask(ReadText(value.rpartition(" (")[0]))
            for key, _, value in lines
            if key.startswith("EnvironmentFile") and value
        ]
        from_files = {key: value for file in files for key, _, value in _ASSIGNMENT.findall(file.value or "")}
        folder = shown.get("WorkingDirectory", "").lstrip("!-")
        return Service(
            self._name,
            running,
            shown.get("User") or None,
            shown.get("DynamicUser") == "yes",
            None if folder == "~" else folder or "/",
            environment | from_files,
            frozenset(from_files),
        )
