"""The undo journal: one folder a run, one JSON record a change, and the files that it replaced.

A record holds plain requests, so replaying it needs nothing from the controller.
"""

import contextlib
import errno
import functools
import json
import os
import re
from typing import Any, Dict, List, Optional, Set

from . import backups
from .accounts import actor, path_of
from .common import Refusal, Request, portable
from .conflicts import Judge, Perform, answers
from .paths import UnsafeLink, pinned
from .undo import Undo
from .writing import delete, delete_leftovers, sync_folder, write

FORMAT = 1
ROOTS_HOME = "/var/lib/jetprov"
USERS_HOME = ".local/state/jetprov"
Record = Dict[str, Any]

_RUNS_KEPT = 10
_BYTES_KEPT = 1 << 30
# These can be run again, and a tree's undo has too many to write the record out for each.
_REPEATABLE = {"restore", "attributes"}

# The changes that this process has begun and not finished.
_in_hand: Set[str] = set()


def home() -> str:
    return os.path.join(actor({}).pw_dir, USERS_HOME) if os.getuid() else ROOTS_HOME


def _root() -> str:
    return os.path.join(home(), "journal")


def _folder(request: Request) -> str:
    return os.path.join(_root(), request["run"], f"{request['entry']:04d}")


def load(path: str) -> Optional[Record]:
    try:
        with open(path, encoding="ascii") as file:
            record: Record = json.load(file)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError:
        raise Refusal(f"{portable(path)} is damaged; remove it to go on") from None
    if record["format"] > FORMAT:
        raise Refusal(f"{portable(path)} was written by a newer jetprov")
    return record


def store(path: str, record: Record) -> None:
    text = json.dumps(dict(record, format=FORMAT), indent=1, sort_keys=True) + "\n"
    write({"path": portable(path), "mode": 0o600}, [text.encode("ascii")])


def _entry(request: Request) -> Record:
    record = load(os.path.join(_folder(request), "record.json"))
    if record is None:
        raise Refusal(f"the journal no longer has change {request['entry']} of run {request['run']}")
    return record


def _update(request: Request, record: Record) -> None:
    store(os.path.join(_folder(request), "record.json"), record)


def make_private(folder: str) -> None:
    os.makedirs(folder, mode=0o700, exist_ok=True)
    sync_folder(os.path.dirname(folder))


def runs(_: Request) -> List[str]:
    """Oldest first. Run ids begin with the controller's time, since the board's clock cannot be trusted."""
    names = os.listdir(_root()) if os.path.isdir(_root()) else []
    return sorted(name for name in names if name[0].isdigit() and os.listdir(os.path.join(_root(), name)))


def _prune() -> None:
    """Makes room for a new run. The one before it always stays, whatever its size."""
    total = 0
    for age, run in enumerate(reversed(runs({}))):
        folder = os.path.join(_root(), run)
        files = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
        total += sum(os.lstat(path).st_size for path in files)
        if age >= _RUNS_KEPT - 1 or (age and total > _BYTES_KEPT):
            delete(folder)


def read_status(_: Request) -> Optional[Record]:
    return load(os.path.join(_root(), "status.json"))


def write_status(request: Request) -> None:
    """What the next run must know if this one goes no further."""
    make_private(_root())
    store(os.path.join(_root(), "status.json"), request["status"])


def record(request: Request) -> None:
    """Write down how to undo a change that is about to be made. An `undo` of None means that nothing can."""
    folder = _folder(request)
    if not os.path.isdir(os.path.dirname(folder)):
        make_private(_root())
        _prune()
        make_private(os.path.dirname(folder))
    make_private(folder)
    entry: Record = dict(request["record"], state="started", cursor={"undo": 0, "repeat": 0}, left_as={})
    try:
        entry["undo"] = entry["undo"] and [
            backups.take(step, os.path.join(folder, f"saved-{number}")) if step["verb"] == "restore" else step
            for number, step in enumerate(entry["undo"])
        ]
        _update(request, entry)
    except BaseException:
        delete(folder)
        raise
    _in_hand.add(folder)


def mark_applied(request: Request, perform: Perform) -> None:
    """Also notes how the change left the board, so that a later undo can tell if someone else came by."""
    entry = _entry(request)
    steps = [step for step in entry["undo"] or [] if "path" in step]
    left_as = {
        path: backups.fingerprint(path) for path in [*map(backups.path_in, steps), *entry["witnesses"]]
    }
    # A new owner or mode shows under each of a file's names.
    retouched = (backups.path_in(step) for step in steps if step["verb"] == "attributes")
    inodes = {path: backups.inode(path) for path in retouched if left_as[path]}
    for step in entry["undo"] or []:
        if "watch" in step:
            step["left_as"] = answers(step, perform)
        elif step.get("from"):
            step["saved_as"] = backups.stamp(step["from"])
    _note_contents(entry)
    _update(request, dict(entry, state="applied", left_as=left_as, inodes=inodes))
    _in_hand.discard(_folder(request))


def _note_contents(entry: Record, until: float = float("inf")) -> None:
    """Takes the files in each folder that the change has made, up to that time, for the change's own."""
    for step in entry["undo"] or []:
        if step.get("with_contents") and "contents" not in step:
            files = backups.listing(step["path"]).items()
            step["contents"] = {name: stamp for name, stamp in files if stamp[1] <= until}


def _judged_entry(request: Request) -> Optional[Record]:
    """A record that lists no contents is of a change that was cut short, or of the first release."""
    path = os.path.join(_folder(request), "record.json")
    entry = load(path)
    if entry:
        _note_contents(entry, float("inf") if _folder(request) in _in_hand else os.stat(path).st_mtime_ns)
    return entry


def forget(request: Request) -> None:
    """Entry 0 stands for the whole run."""
    delete(_folder(request) if request["entry"] else os.path.dirname(_folder(request)))


def sweep(request: Request) -> None:
    """Remove what a change was building when it was cut short, whether or not it is to be undone."""
    one_per_folder = {os.path.dirname(path): path for path in map(path_of, _entry(request).get("writes", ()))}
    for path in one_per_folder.values():
        with contextlib.suppress(FileNotFoundError, UnsafeLink), pinned(path) as place:
            delete_leftovers(os.path.dirname(place))


def entries(request: Request, perform: Perform) -> List[Record]:
    """A run's changes, oldest first, each with what its undo would take from someone else."""
    found: List[Record] = []
    judge = Judge(perform)
    run_folder = os.path.join(_root(), request["run"])
    for number in sorted(map(int, os.listdir(run_folder) if os.path.isdir(run_folder) else []), reverse=True):
        entry = _judged_entry(dict(request, entry=number))
        if entry is None:
            continue
        conflicts = kept = _kept(entry)
        if entry["state"] != "undone":
            pending = judge.conflicts(entry).items()
            conflicts = kept + [
                name for index, one in pending if index >= entry["cursor"]["undo"] for name in one.subjects
            ]
            judge.assume_undone(entry)
        summary = {key: entry[key] for key in ("task", "module", "state", "is_handler")}
        summary.update((key, entry.get(key, False)) for key in ("makes_stale", "mends_stale", "owes_repeat"))
        summary.update(number=number, undoable=entry["undo"] is not None, notes=entry.get("notes", []))
        found.insert(0, dict(summary, kept=kept, conflicts=list(dict.fromkeys(conflicts))))
    return found


def _kept(entry: Record) -> List[str]:
    return sorted({name for step in entry["undo"] or [] for name in step.get("kept", ())})


def _note_progress(request: Request, entry: Record) -> bool:
    """A full disk must not stop an undo, whose steps can all be run twice."""
    try:
        _update(request, entry)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        return False
    return True


def replay(request: Request, perform: Perform) -> Record:
    """Run a record's `undo` or `repeat` steps. Returns what someone else had changed, and notes on it.

    `start` is the step after a reboot. Without it, an undo goes on from where it last stopped.
    """
    entry, part = _judged_entry(request) or _entry(request), request["part"]
    steps, cursor = entry[part], entry["cursor"]
    if request["start"] is not None:
        cursor[part] = request["start"]
    elif part == "repeat":
        cursor[part] = 0
    save = functools.partial(_note_progress, request, entry)
    undo = Undo(request, entry, perform, os.path.join(home(), "kept"), save) if part == "undo" else None
    entry.update({"state": "undoing"} if undo else {"owes_repeat": True})
    last_verb = None
    while cursor[part] < len(steps):
        step = steps[cursor[part]]
        if not {last_verb, step["verb"]} <= _REPEATABLE:
            save()
        last_verb = step["verb"]
        try:
            if undo:
                undo.run(cursor[part])
            else:
                _repeat(request, step, perform)
        except Refusal as refusal:
            refusal.details.update(step=step, index=cursor[part])
            if "outcome" in refusal.details and entry.get("knew_secrets", True):
                refusal.details["output_file"] = _save_output(request, refusal.details["outcome"])
            raise
        cursor[part] += 1
    if _note_progress(request, dict(entry, state="undone", owes_repeat=False)) and not _kept(entry):
        for name in os.listdir(_folder(request)):
            if name.startswith("saved-"):
                delete(os.path.join(_folder(request), name))
    return {"kept": _kept(entry), "notes": entry.get("notes", [])}


def _repeat(request: Request, step: Request, perform: Perform) -> None:
    """A unit that the run started is stopped by its undo, and a repeated restart must not start it again."""
    units = _units_of(step, "restart") or _units_of(step, "reload-or-restart")
    running = [unit for unit in units if not _was_stopped(request, unit)]
    if running or not units:
        perform(dict(step, argv=step["argv"][: -len(units)] + running) if units else step)


def _was_stopped(request: Request, unit: str) -> bool:
    """The oldest change is undone last, so it decides."""
    names = {unit, unit + ".service", re.sub(r"\.service$", "", unit)}
    for number in range(1, request["entry"]):
        entry = load(os.path.join(_folder(dict(request, entry=number)), "record.json"))
        for step in entry["undo"] or [] if entry and entry["state"] == "undone" else ():
            if names.intersection(_units_of(step, "stop") + _units_of(step, "start")):
                return "stop" in step["argv"]
    return False


def _units_of(step: Request, verb: str) -> List[str]:
    argv: List[str] = step.get("argv", [])
    is_match = verb in argv and "--" in argv and any("systemctl" in word for word in argv)
    return argv[argv.index("--") + 1 :] if is_match else []


def _save_output(request: Request, outcome: Record) -> str:
    """For a controller that does not know the secrets in it, and so must not show it."""
    path = portable(os.path.join(_folder(request), "output.txt"))
    with contextlib.suppress(OSError):
        write({"path": path, "mode": 0o600}, [(outcome["stdout"] + outcome["stderr"]).encode()])
    return path
