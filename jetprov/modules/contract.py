"""The one contract of all modules: typed arguments, observe, a pure diff, apply, observe again.

A module never decides whether to change a board. It says what would change, as steps, and how to undo
that, as steps. The engine stops there for a plan, or journals the undo and goes on.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from jetprov.errors import InputError, JetprovError, Origin
from jetprov.files import note_input
from jetprov.findings import Finding
from jetprov.jetson.facts import JetsonFacts
from jetprov.modules.build_context import BuildContext
from jetprov.parsing.arguments import Arguments
from jetprov.remote.content import LocalFiles
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Outcome
from jetprov.remote.steps import Step

ArgumentsT = TypeVar("ArgumentsT", bound=Arguments)
StateT = TypeVar("StateT")


class MissingPrerequisite(JetprovError):
    """A folder, user or unit is not there. In a plan, an earlier task may be about to make it."""


@dataclass(frozen=True)
class Sources:
    """What a module may use on the controller."""

    files: LocalFiles
    search_path: Sequence[Path]
    # Takes Jinja's settings as keywords.
    render_file: Callable[..., str]
    origin_of: Callable[[str], Origin | None]
    evaluate: Callable[[str], object]
    # For downloads and builds that outlive the run. It may not exist yet.
    cache_dir: Path
    # What has been found or rendered, which is part of what the task asks for.
    used: list[Path | str] = field(default_factory=list)
    # Common to all boards of a run, by topic: what the first of them has resolved for the others.
    resolved: dict[str, dict[Any, Any]] = field(default_factory=dict)

    def find(self, argument: str, name: str, subfolder: str, relative_to: str | None = None) -> Path:
        """A source file, looked up as Ansible does unless `relative_to` gives the folder."""
        wanted = Path(name).expanduser()
        if wanted.is_absolute():
            candidates = [wanted]
        elif relative_to:
            candidates = [Path(relative_to, wanted)]
        else:
            candidates = [folder / sub / wanted for folder in self.search_path for sub in (subfolder, "")]
        for candidate in candidates:
            if candidate.exists():
                self.used.append(candidate)
                note_input(candidate)
                return candidate
        places = ", ".join(map(str, dict.fromkeys(candidates)))
        raise InputError(f"'{name}' does not exist", self.origin_of(argument), f"Looked for: {places}.")


@dataclass(frozen=True)
class Situation:
    """What the engine knows about the board and the run."""

    jetson: JetsonFacts | None
    login: str
    may_reboot: bool
    # The board asked for a reboot that was not predicted, and did not get it.
    reboot_withheld: bool = False
    # Units that are stopped only while gates are measured.
    paused_units: Collection[str] = ()
    # A handler runs after an undo, and must not start what was not running before.
    starts_nothing: bool = False
    # A handler runs after an undo, whether or not it ran before.
    restoring: bool = False
    wants_text: bool = False
    environment: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None

    def require_jetson(self) -> JetsonFacts:
        if self.jetson is None:
            raise JetprovError(
                "this host is not a Jetson: it has no Tegra SoC",
                "Leave the Jetson variables unset for it, or leave it out with --limit.",
            )
        return self.jetson


@dataclass(frozen=True)
class Change:
    """The difference between a board and a task. No steps means that there is none."""

    before: Mapping[str, object] = field(default_factory=dict)
    after: Mapping[str, object] = field(default_factory=dict)
    steps: Sequence[Step] = ()
    # None when the change cannot be undone. It must also work after only some of the steps.
    undo: Sequence[Step] | None = None
    # How to make it undoable, or to get back without an undo.
    if_not_undoable: str = ""
    # Files that the steps' programs change. If someone else changes them later, `rollback` refuses.
    witnesses: Sequence[str] = ()
    # Steps for when earlier changes have been undone too: a restart, so that a service reads its old files.
    after_undo: Sequence[Step] = ()
    message: str = ""
    # False for actions, such as a restart, whose success leaves nothing to observe.
    converges: bool = True
    # The remedy when the steps succeed and the board still differs.
    if_unproven: str = ""
    # False when only running the steps can tell whether they change anything.
    predictable: bool = True
    # True when what `register` holds comes from running the steps, so that a plan cannot know it.
    results_from_running: bool = False
    # The steps may be a mere question, like a command or a GET. `drift` and `audit` run no others.
    may_only_ask: bool = False
    touches_inference: bool = True
    needs_reboot: bool = False
    # The driver or TensorRT changes. Gates then wait for the tasks whose module `mends_stale`.
    makes_stale: bool = False
    # `procure` must run first. The steps stand for the real ones, which the next diff gives.
    needs_procuring: bool = False
    # What is left out because it needs a reboot that is not allowed.
    awaits_reboot: str = ""
    # Any reboot completes what awaits one. Otherwise it takes another run.
    staged: bool = False
    # The task fails with this once the steps are done, and they stay.
    failure: JetprovError | None = None
    findings: Sequence[Finding] = ()
    # The versions, commits or digests that a loose wish has come to on this board. Others need a new canary.
    resolved: Mapping[str, str] = field(default_factory=dict)
    # Paused units that must not be started again after the run.
    stopped_units: Collection[str] = ()
    # A file's text before and after, by path, when the situation wants it.
    texts: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    # What `register` holds, besides `changed` and `failed`.
    result: Mapping[str, object] = field(default_factory=dict)


class Module(ABC, Generic[ArgumentsT, StateT]):
    """The constructor does the work on the controller, so that this fails before any board is touched."""

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    Arguments: ClassVar[type[Arguments]]
    # It deploys something that a new driver or TensorRT makes stale, and so belongs to that change.
    mends_stale: ClassVar[bool] = False
    can_reboot: ClassVar[bool] = False
    # To Ansible, `delegate_to` says where its source is, and the board stays its destination.
    starts_on_controller: ClassVar[bool] = False
    # Gives a digest of what the task asks for. The engine sets it.
    fingerprint: Callable[[], str] = str
    # Gives the hashes of the controller's files that it uses. The engine sets this too.
    artifacts: Callable[[], list[str]] = list
    # Its constructor, `observe` and `diff` may also run ahead of their turn, on another instance. False for a
    # module that waits, or acts from the controller: then nothing is read for it, or past it, beforehand.
    reads_ahead: ClassVar[bool] = True

    def __init__(self, arguments: ArgumentsT, sources: Sources) -> None:
        self.arguments = arguments

    def preparation(self, situation: Situation) -> Sequence[Step]:
        """Steps that `apply` runs before it observes. They change nothing that a user would call a change."""
        return ()

    @abstractmethod
    def observe(self, board: Reader, situation: Situation) -> StateT: ...

    @abstractmethod
    def diff(self, state: StateT, situation: Situation) -> Change: ...

    def procure(self, state: StateT, workshop: BuildContext) -> None:
        """Download or build what the change needs. Only `apply` calls this, and then observes again."""

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        """More for `register`, from the programs among the steps. `failed` and `msg` fail the task."""
        return {}

    def prove(self, board: Reader, state: StateT) -> None:
        """Checks that are too slow for every run, made once after a change. Raises when one fails."""


AnyModule = Module[Any, Any]
