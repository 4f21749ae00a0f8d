"""A change that a run has made, and its entries in the board's journal."""

from dataclasses import dataclass, field

from jetprov.playbook.model import Play
from jetprov.report.model import TaskReport


@dataclass(eq=False)
class Entry:
    """What one task, or one item of its loop, did. Its undo is in the board's journal under `number`."""

    number: int
    task: TaskReport
    undoable: bool
    needs_gates: bool = True
    makes_stale: bool = False
    mends_stale: bool = False
    if_not_undoable: str = ""
    failed: bool = False
    # An earlier undo began to repeat it, and could not finish.
    owes_repeat: bool = False


@dataclass(eq=False)
class ChangeSet:
    """One change: a task, a block marked `one_change`, or a flush of handlers."""

    # The name that a broken gate blames.
    name: str
    play: Play
    is_handlers: bool = False
    # Handlers that run to bring back an earlier state. They are no change, and are not journalled.
    restoring: bool = False
    entries: list[Entry] = field(default_factory=list)
    undone: list[Entry] = field(default_factory=list)
    notified: list[str] = field(default_factory=list)
    # It did something that is reported as no change, and yet may break a gate: an HTTP POST.
    has_acted: bool = False
    touches_access: bool = False
    # The units and containers that it has stopped on purpose.
    stopped: list[str] = field(default_factory=list)
