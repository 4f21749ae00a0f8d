"""The undo journal: one folder a run, one JSON record a change, and the files that it replaced.

A record holds plain requests, so replaying it needs nothing from the controller.
"""

import contextlib
import errno
import json
import os
from typing import Any, Callable, Dict, List, Optional, Set

from . import backups
from .accounts import actor, path_of
from .common import Refusal, Request, native, portable
from .paths import UnsafeLink, pinned
from .writing import delete, delete_leftovers, sync_folder, write

FORMAT = 1
Record = Dict[str, Any]

_RUNS_KEPT = 10
_BYTES_KEPT = 1 << 30
# These can be run again, and a tree's undo has too many to write the record out for each.
_REPEATABLE = {"restore", "attributes"}


def home() -> str:
    if os.getuid() == 0:
        return "/var/lib/jetprov"
    return os.path.join(actor({}).pw_dir, ".local/state/jetprov")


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


def mark_applied(request: Request) -> None:
    """Also notes how the change left its paths, so that a later undo can tell if someone else came by."""
    entry = _entry(request)
    steps = [step for step in entry["undo"] or [] if "path" in step]
    paths = [portable(path_of(step)) for step in steps] + entry["witnesses"]
    left_as = {path: backups.fingerprint(path) for path in paths}
    # A new owner or mode shows under each of a file's names.
    retouched = (portable(path_of(step)) for step in steps if step["verb"] == "attributes")
    inodes = {path: _inode(path) for path in retouched if left_as[path]}
    _update(request, dict(entry, state="applied", left_as=left_as, inodes=inodes))


def _inode(path: str) -> int:
    """Without the device's number, which may differ after a reboot."""
    return os.lstat(native(path)).st_ino


def _has_changed(path: str, was: Any, retouched: Dict[int, Any]) -> bool:
    found = backups.fingerprint(path)
    return found != was and not (found and found == retouched.get(_inode(path)))


def forget(request: Request) -> None:
    delete(_folder(request))


def sweep(request: Request) -> None:
    """Remove what a change was building when it was cut short, whether or not it is to be undone."""
    one_per_folder = {os.path.dirname(path): path for path in map(path_of, _entry(request).get("writes", ()))}
    for path in one_per_folder.values():
        with contextlib.suppress(FileNotFoundError, UnsafeLink), pinned(path) as place:
            delete_leftovers(os.path.dirname(place))


def _is_below(path: str, folders: Set[str]) -> bool:
    above = os.path.dirname(path)
    return above != path and (above in folders or _is_below(above, folders))


def entries(request: Request) -> List[Record]:
    """A run's changes, oldest first, each with the paths that its undo would take from someone else."""
    found: List[Record] = []
    accounted_for: Dict[str, Any] = {}
    # What later changes removed or replaced. Their undo brings back whatever was inside.
    replaced: Set[str] = set()
    # How later changes left the files whose owner or mode they set, by inode.
    retouched: Dict[int, Any] = {}
    run_folder = os.path.join(_root(), request["run"])
    for name in sorted(os.listdir(run_folder), key=int, reverse=True) if os.path.isdir(run_folder) else []:
        entry = load(os.path.join(run_folder, name, "record.json"))
        if entry is None:
            continue
        conflicts = []
        if entry["state"] == "applied":
            own = {
                path: was
                for path, was in entry["left_as"].items()
                if path not in accounted_for and not _is_below(path, replaced)
            }
            conflicts = [path for path, was in own.items() if _has_changed(path, was, retouched)]
            accounted_for.update(own)
            for path, inode in entry.get("inodes", {}).items():
                retouched.setdefault(inode, entry["left_as"][path])
        elif entry["state"] != "undone":
            conflicts = [step["path"] for step in entry["undo"] or [] if backups.is_foreign(step)]
            accounted_for.update((step.get("path"), None) for step in entry["undo"] or [])
        if entry["state"] != "undone":
            replaced.update(step["path"] for step in entry["undo"] or [] if step.get("from"))
        summary = {key: entry[key] for key in ("task", "module", "state", "is_handler")}
        summary.update((key, entry.get(key, False)) for key in ("makes_stale", "mends_stale", "owes_repeat"))
        found.insert(
            0, dict(summary, number=int(name), undoable=entry["undo"] is not None, conflicts=conflicts)
        )
    return found


def _note_progress(request: Request, entry: Record) -> bool:
    """A full disk must not stop an undo, whose steps can all be run twice."""
    try:
        _update(request, entry)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        return False
    return True


def replay(request: Request, perform: Callable[[Request], Any]) -> List[str]:
    """Run a record's `undo` or `repeat` steps. Returns notes on what had to stay.

    `start` is the step after a reboot. Without it, an undo goes on from where it last stopped.
    """
    entry, part = _entry(request), request["part"]
    steps, cursor, notes = entry[part], entry["cursor"], []
    if request["start"] is not None:
        cursor[part] = request["start"]
    elif part == "repeat":
        cursor[part] = 0
    entry.update({"state": "undoing"} if part == "undo" else {"owes_repeat": True})
    last_verb = None
    swept: Set[str] = set()
    while cursor[part] < len(steps):
        step = steps[cursor[part]]
        if not {last_verb, step["verb"]} <= _REPEATABLE:
            _note_progress(request, entry)
        last_verb = step["verb"]
        try:
            if step["verb"] == "restore":
                notes.append(backups.restore(step, swept))
            else:
                perform(step)
        except Refusal as refusal:
            refusal.details.update(step=step, index=cursor[part])
            raise
        cursor[part] += 1
    if _note_progress(request, dict(entry, state="undone", owes_repeat=False)):
        for name in os.listdir(_folder(request)):
            if name.startswith("saved-"):
                delete(os.path.join(_folder(request), name))
    return [note for note in notes if note]
