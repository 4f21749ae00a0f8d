"""Users and groups, as `getent` gives them."""

from dataclasses import dataclass, field

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query

NO_SUCH_KEY = 2


@dataclass(frozen=True)
class UserEntry:
    name: str
    uid: int
    gid: int
    comment: str
    home: str
    shell: str


@dataclass(frozen=True)
class GroupEntry:
    name: str
    gid: int
    members: tuple[str, ...]


@dataclass(frozen=True)
class ShadowEntry:
    password: str = field(repr=False)
    # In days since 1970, or -1 for never.
    expires: int
    # The day of the password's last change, likewise.
    changed: int = -1


def parse_user(line: str) -> UserEntry:
    try:
        name, _, uid, gid, comment, home, shell = line.rstrip("\n").split(":")
        return UserEntry(name, int(uid), int(gid), comment, home, shell)
    except ValueError:
        raise UnreadableOutput("the entry of a user", line) from None


def parse_group(line: str) -> GroupEntry:
    try:
        name, _, gid, members = line.rstrip("\n").split(":")
        return GroupEntry(name, int(gid), tuple(filter(None, members.split(","))))
    except ValueError:
        raise UnreadableOutput("the entry of a group", line) from None


def parse_shadow(line: str) -> ShadowEntry:
    try:
        _, password, changed, _, _, _, _, expires, _ = line.rstrip("\n").split(":")
        return ShadowEntry(password, int(expires or -1), int(changed or -1))
    except ValueError:
        raise JetprovError(
            "cannot understand the user's line in /etc/shadow", "Run pwck on the board."
        ) from None


class Entries:
    """Those of one database, or the one with a key."""

    def __init__(self, board: Reader, database: str, *keys: str) -> None:
        self._reply = board.ask(Query(["getent", database, "--", *keys]))

    def lines(self) -> list[str]:
        return list(filter(None, self._reply.value.answer("getent", (0, NO_SUCH_KEY)).split("\n")))
