"""`authorized_key`: who may log in as a user."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from jetprov.argument_types import AnyPath
from jetprov.errors import JetprovError
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.util.board_http import WebSurvey
from jetprov.modules.util.config_file import Line, Name, SettingsFile, SettingsSurvey, shown_as, together
from jetprov.modules.util.file_plan import Placement
from jetprov.modules.util.lockout_checks import risking_access
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Account, FileInfo, FindUser, Stat
from jetprov.remote.steps import Attributes

_KEY = re.compile(r'(?:((?:[^\s"#]|"(?:\\.|[^"\\])*")+)\s+)?((?:ssh|ecdsa|sk)-\S+)\s+(\S+)\s*(.*)')


class AuthorizedKeyArguments(Arguments):
    user: Name = Field(description="Whose file it is.")
    key: str = Field(description="Public keys, one a line, or a URL at which the board finds them.")
    state: Literal["present", "absent"] = Field("present", description="Whether they may log in.")
    exclusive: bool = Field(False, description="Remove all other keys. Consider `confirm_within`.")
    key_options: Line | None = Field(None, description="Options to put before each key.")
    comment: Line | None = Field(None, description="A comment to put after each key.")
    path: AnyPath | None = Field(None, description="The file, instead of `~USER/.ssh/authorized_keys`.")
    manage_dir: bool = Field(True, description="When the file changes, make its folder the user's alone.")
    follow: bool = Field(False, description="Allows the file or its folder to be a link.")
    validate_certs: bool = Field(True, description="Whether the server's certificate is checked.")


@dataclass(frozen=True)
class Entry:
    options: str
    kind: str
    blob: str
    comment: str

    @property
    def line(self) -> str:
        return " ".join(filter(None, vars(self).values()))

    @property
    def shown(self) -> str:
        return " ".join(filter(None, (self.options, self.kind, f"...{self.blob[-12:]}", self.comment)))


def parse_entry(line: str) -> Entry | None:
    found = _KEY.fullmatch(line.strip())
    return Entry(*found.groups("")) if found else None


@dataclass(frozen=True)
class _State:
    account: Account
    file: SettingsFile
    folder: FileInfo | None
    keys: str


class AuthorizedKey(Module[AuthorizedKeyArguments, _State]):
    """Adds or removes SSH keys of a user."""

    name = "authorized_key"
    Arguments = AuthorizedKeyArguments

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted = self.arguments
        path = wanted.path or f"~{wanted.user}/.ssh/authorized_keys"
        folder = posixpath.dirname(path)
        account, file = board.ask(FindUser(wanted.user)), SettingsSurvey(board, path)
        own = {each: board.ask(Stat(each)) for each in (folder, path)}
        real_folder = board.ask(Stat(folder, follow=True))
        is_url = wanted.key.startswith(("http://", "https://", "file://"))
        web = (
            WebSurvey(board, wanted.key.strip(), situation, verify=wanted.validate_certs) if is_url else None
        )
        if account.value is None:
            raise MissingPrerequisite(f"the board has no user '{wanted.user}'", "Add it first, with 'user'.")
        # The user controls these, and could point them at what only root may change.
        for name, reply in own.items():
            if reply.value and reply.value.kind == "link" and not wanted.follow:
                raise JetprovError(f"{name} is a link", "Add 'follow: true' if you trust where it leads.")
        keys = web.data().decode(errors="replace") if web else wanted.key
        return _State(account.value, file.file(), real_folder.value, keys)

    def diff(self, state: _State, situation: Situation) -> Change:
        wanted, keys = self.arguments, self._wanted(state.keys)
        present = wanted.state == "present"
        lines, found = [], []
        for line in state.file.lines:
            old = parse_entry(line)
            found += [old] if old else []
            if old is None or (old.blob not in keys and not (wanted.exclusive and present)):
                lines.append(line)
            elif present and old.blob in keys:
                lines.append(line if old == keys[old.blob] else keys[old.blob].line)
        lines += [key.line for key in keys.values() if present and all(old.blob != key.blob for old in found)]
        owner = state.account.uid, state.account.gid
        edit = state.file.with_lines(lines, situation, Attributes(0o600, *owner))
        folder = posixpath.dirname(state.file.path)
        placement = Placement({folder: state.folder})
        if edit.steps and wanted.manage_dir:
            _require_private(folder, state)
            (placement.attributes if state.folder else placement.new_folder)(
                folder, Attributes(0o700, *owner)
            )
        shown = ([key.shown for key in each if key] for each in (found, map(parse_entry, lines)))
        parts = Change(steps=placement.steps, undo=placement.undo), shown_as(edit, "keys", *shown)
        change = together(*parts, user=wanted.user, touches_inference=False)
        if wanted.user == situation.login and not _terms(found) <= _terms(map(parse_entry, lines)):
            change = risking_access(change, f"this removes a key of '{wanted.user}', or changes its options")
        return replace(change, result={"user": wanted.user, "keyfile": state.file.path})

    def _wanted(self, text: str) -> dict[str, Entry]:
        wanted, keys = self.arguments, {}
        for number, line in enumerate(text.lstrip("\ufeff").splitlines(), 1):
            if entry := parse_entry(line):
                given = {"options": wanted.key_options, "comment": wanted.comment}
                keys[entry.blob] = replace(
                    entry, **{key: text for key, text in given.items() if text is not None}
                )
            elif line.strip() and not line.lstrip().startswith("#"):
                # Not quoted: the usual mistake is to give the private key.
                raise JetprovError(
                    f"line {number} of 'key' is not a public key", "Give the .pub file's text."
                )
        if not keys:
            raise JetprovError("'key' holds no key", "Is a variable empty?")
        return keys


def _terms(entries: Iterable[Entry | None]) -> set[Entry]:
    return {replace(entry, comment="") for entry in entries if entry}


def _require_private(folder: str, state: _State) -> None:
    """Handing over a folder such as /etc/ssh would shut everyone else out of it."""
    if state.folder and state.folder.uid != state.account.uid and posixpath.basename(folder) != ".ssh":
        raise JetprovError(f"this would make {folder} the user's alone", "Set 'manage_dir: false'.")
