"""A systemd service as CUDA sees it: its user and its environment, which are not the SSH login's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from jetprov.errors import JetprovError
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, ReadText

_PROPERTIES = "Id,LoadState,ActiveState,User,DynamicUser,Environment,EnvironmentFiles,WorkingDirectory"
_ASSIGNMENT = re.compile(r"""^\s*(\w+)\s*=\s*(["']?)(.*?)\2\s*$""", re.MULTILINE)
# No variable's name starts with a quote, so a word that does was quoted by systemd.
_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"|(\S+)')
_ESCAPE = re.compile(rb"\\(?:([0-3][0-7]{2})|(.))")
_CONTROLS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))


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
        if "ActiveState" not in shown:
            raise JetprovError(f"cannot understand what systemctl shows for {self._name}")
        words = split_words(shown.get("Environment", ""))
        # systemd 237 and 245 show this word for a value with a space. busctl shows every value.
        whole = self._board.ask(_environment_query(shown["Id"])) if "[unprintable]" in words else None
        files = [
            self._board.ask(ReadText(value.rpartition(" (")[0]))
            for key, _, value in lines
            if key.startswith("EnvironmentFile") and value
        ]
        if whole and not whole.value.ok:
            raise JetprovError(
                f"cannot read the environment of {self._name}: busctl {whole.value.ending}",
                "Check that dbus.service runs.",
            )
        # The first two words are the type and the count.
        words = split_words(whole.value.stdout)[2:] if whole else words
        environment = dict(word.partition("=")[::2] for word in words)
        from_files = {key: value for file in files for key, _, value in _ASSIGNMENT.findall(file.value or "")}
        folder = shown.get("WorkingDirectory", "").lstrip("!-")
        return Service(
            self._name,
            shown["ActiveState"] in ("active", "activating", "reloading"),
            shown.get("User") or None,
            shown.get("DynamicUser") == "yes",
            None if folder == "~" else folder or "/",
            environment | from_files,
            frozenset(from_files),
        )


def split_words(text: str) -> list[str]:
    """A list as systemctl or busctl prints it. systemd 237 and 245 quote nothing in `systemctl show`."""
    return [
        bare or _ESCAPE.sub(_unescaped, quoted.encode()).decode(errors="surrogateescape")
        for quoted, bare in _WORD.findall(text)
    ]


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 8) if escape[1] else _CONTROLS.get(escape[2][0], escape[2][0])])


def _environment_query(unit: str) -> Query:
    label = re.sub(r"^\d|[^A-Za-z0-9]", lambda found: f"_{ord(found[0]):02x}", unit)
    service, path = "org.freedesktop.systemd1", f"/org/freedesktop/systemd1/unit/{label}"
    return Query(["busctl", "get-property", service, path, f"{service}.Service", "Environment"])
