"""What a change is made of, and its undo too: the agent's generic verbs, as values."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from jetprov.remote.content import Content, OnBoard
from jetprov.remote.reader import Reader
from jetprov.remote.reads import QUICK_SECONDS, SLOW_SECONDS, Outcome, Program, Query
from jetprov.remote.session import Request

# Below this rate a transfer counts as hung.
_SLOWEST_BYTES_PER_SECOND = 1000


class Step:
    def request(self) -> Request:
        raise NotImplementedError


@dataclass(frozen=True)
class Attributes:
    """None leaves a value to the board's defaults, or as it is."""

    mode: int | None = None
    uid: int | None = None
    gid: int | None = None


@dataclass(frozen=True)
class Write(Step):
    path: str
    content: Content
    attributes: Attributes = Attributes()
    user: str | None = None
    # Of `uid` and `gid`, those that are only the replaced file's. A user who may not give them does without.
    inherited: tuple[str, ...] = ()
    # A later write of the same change goes to the same folder, and syncs that for both.
    more_follow: bool = False
    # A file on the board that has much of the content, if that is not the one at `path`.
    basis: str | None = None

    def request(self) -> Request:
        size, source = self.content.size, self.content.source
        return {
            "verb": "write",
            "path": self.path,
            **({"source": source.path} if isinstance(source, OnBoard) else {"size": size}),
            **({"inherited": self.inherited} if self.inherited else {}),
            **({"more_follow": True} if self.more_follow else {}),
            "sha256": self.content.sha256,
            "user": self.user,
            "timeout": QUICK_SECONDS + size / _SLOWEST_BYTES_PER_SECOND,
            **vars(self.attributes),
        }


@dataclass(frozen=True)
class MakeFolder(Step):
    path: str
    attributes: Attributes = Attributes()
    user: str | None = None

    def request(self) -> Request:
        return {"verb": "mkdir", "path": self.path, "user": self.user, **vars(self.attributes)}


@dataclass(frozen=True)
class SetAttributes(Step):
    """Never follows a link. `of_link` is for the owner of a link itself."""

    path: str
    attributes: Attributes
    of_link: bool = False

    def request(self) -> Request:
        return {"verb": "attributes", "path": self.path, "of_link": self.of_link, **vars(self.attributes)}


@dataclass(frozen=True)
class Symlink(Step):
    path: str
    target: str

    def request(self) -> Request:
        return {"verb": "link", **vars(self)}


@dataclass(frozen=True)
class HardLink(Symlink):
    def request(self) -> Request:
        return {**super().request(), "hard": True}


@dataclass(frozen=True)
class Touch(Step):
    """Never follows a link."""

    path: str
    # Of access and modification. By default, now.
    times: tuple[float, float] | None = None

    def request(self) -> Request:
        return {"verb": "touch", **vars(self)}


@dataclass(frozen=True)
class Remove(Step):
    path: str

    def request(self) -> Request:
        return {"verb": "remove", "path": self.path, "timeout": SLOW_SECONDS}


@dataclass(frozen=True)
class Restore(Step):
    """In an undo only: put the path back as it was when the record was written.

    A folder that was not there is removed if empty; `with_contents` removes it with the change's own files.
    What someone else has changed since stays, unless it is `regenerated`: a program's index or status file.
    """

    path: str
    with_contents: bool = False
    regenerated: bool = False

    def request(self) -> Request:
        return {"verb": "restore", **vars(self)}


@dataclass(frozen=True)
class RebootPrompt:
    """A program that fails with `text` in its output wants a reboot, and makes one when given `answer`."""

    text: str
    answer: str


@dataclass(frozen=True)
class Run(Program, Step):
    check: bool = True
    reboot_prompt: RebootPrompt | None = None
    # What errors call the program, where its arguments would not help.
    label: str | None = None
    # Detaches the program: it writes to this file, not to the agent, and so outlives the link and the agent.
    # Its last line is shown as progress.
    log: str | None = None

    def request(self) -> Request:
        return {"verb": "run", **asdict(self)}


@dataclass(frozen=True)
class Watched(Step):
    """In an undo only: a program that is left out if someone else has since changed what it would put back.

    The board knows that by `query`, which must still print what it printed after the change.
    """

    step: Run
    # What reports call it. With `{}`, each line of the output is one subject, and begins with its name.
    subject: str
    query: Query
    # The lines that are right while the change or its undo is half done. If empty, any are.
    expected: Sequence[str] = ()

    def request(self) -> Request:
        watch = {"subject": self.subject, "query": self.query.request(), "expected": self.expected}
        return {**self.step.request(), "watch": watch}


@dataclass(frozen=True)
class Timed(Run):
    def request(self) -> Request:
        return {**super().request(), "timed": True}


@dataclass(frozen=True)
class Conversation(Step):
    """The only step of its change: programs that the controller chooses one by one, from their answers."""

    label: str
    hold: Callable[[Reader], Outcome] = field(repr=False, compare=False)

    def request(self) -> Request:
        """What a journal keeps of it. A board cannot repeat it alone, and must say so."""
        script = 'echo "it cannot be repeated without its playbook; run it by hand" >&2; exit 1'
        return Run(["sh", "-c", script], label=self.label).request()


@dataclass(frozen=True)
class Unless(Step):
    """In a preparation: a step that is left out where `needless` succeeds, which can be read ahead."""

    step: Run
    needless: Query

    def request(self) -> Request:
        return self.step.request()


@dataclass(frozen=True)
class Reconnect(Step):
    """Alone in a preparation: after `delay`, logs in again as soon as the board answers."""

    delay: float
    timeout: float


@dataclass(frozen=True)
class Reboot(Step):
    """Goes on once a new boot is ready for work. Left out when a reboot is not allowed."""

    # Seconds for the board to come back, instead of jetson_reboot_timeout.
    wait: float | None = None
    # A shell command, instead of `systemctl reboot`.
    command: str | None = None

    def request(self) -> Request:
        return {"verb": "reboot", "wait": self.wait, **({"command": self.command} if self.command else {})}


REBOOT = Reboot()
