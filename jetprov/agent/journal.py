"""The undo journal: one folder a run, one JSON record a change, and the files that it replaced.

A record holds plain requests, so replaying it needs nothing from the controller.
"""

import fcntl
import json
import os
import time
from typing import Any, Callable, Dict

from . import snapshots
from .accounts import actor
from .common import Refusal, Request, portable
from .writing import delete, sync_folder, write

FORMAT = 1
_RUNS_KEPT = 10


def _root() -> str:
    if os.getuid() == 0:
        return "/var/lib/jetprov/journal"
    return os.path.join(actor({}).pw_dir, ".local/state/jetprov/journal")


def _folder(request: Request) -> str:
    return os.path.join(_root(), request["run"], f"{request['entry']:04d}")


def _load(folder: str) -> Dict[str, Any]:
    with open(os.path.join(folder, "record.json"), encoding="ascii") as file:
        record: Dict[str, Any] = json.load(file)
    if record["format"] > FORMAT:
        raise Refusal(f"{portable(folder)} was written by a newer jetprov")
    return record


def _store(folder: str, record: Dict[str, Any]) -> None:
    text = json.dumps(record, indent=1, sort_keys=True) + "\n"
    write({"path": portable(os.path.join(folder, "record.json")), "mode": 0o600}, [text.encode("ascii")])


def _make_private(folder: str) -> None:
    os.makedirs(folder, mode=0o700, exist_ok=True)
    sync_folder(os.path.dirname(folder))


def _start_run(run_folder: str) -> None:
    root = os.path.dirname(run_folder)
    _make_private(root)
    # Run ids begin with the controller's time; the board's own clock cannot be trusted.
    for old in sorted(os.listdir(root))[: -(_RUNS_KEPT - 1)]:
        delete(os.path.join(root, old))
    _make_private(run_folder)


def record(request: Request) -> None:
    """Write down how to undo a change that is about to be made. No steps (None) means that nothing can."""
    folder = _folder(request)
    if not os.path.isdir(os.path.dirname(folder)):
        _start_run(os.path.dirname(folder))
    _make_private(folder)
    try:
        steps = request["undo"] and [
            snapshots.take(step, os.path.join(folder, f"saved-{number}"))
            if step["verb"] == "restore"
            else step
            for number, step in enumerate(request["undo"])
        ]
        _store(
            folder, {"format": FORMAT, "task": request["task"], "state": "started", "undo": steps, "next": 0}
        )
    except BaseException:
        delete(folder)
        raise


def mark_applied(request: Request) -> None:
    folder = _folder(request)
    _store(folder, dict(_load(folder), state="applied"))


def forget(request: Request) -> None:
    delete(_folder(request))


def undo(request: Request, perform: Callable[[Request], Any]) -> Dict[str, Any]:
    """Replay a record from where it last stopped. `skip` passes over a step that a reboot has completed."""
    folder = _folder(request)
    entry = _load(folder)
    entry["state"] = "undoing"
    entry["next"] += request["skip"]
    notes = []
    while entry["next"] < len(entry["undo"]):
        _store(folder, entry)
        step = entry["undo"][entry["next"]]
        try:
            if step["verb"] == "restore":
                notes.append(snapshots.restore(step))
            else:
                perform(step)
        except Refusal as refusal:
            refusal.details["step"] = step
            raise
        entry["next"] += 1
    _store(folder, dict(entry, state="undone"))
    for name in os.listdir(folder):
        if name.startswith("saved-"):
            delete(os.path.join(folder, name))
    return {"notes": [note for note in notes if note]}


def lock(request: Request) -> None:
    """Held until the agent ends, so that two runs never interleave their changes."""
    folder = "/run" if os.getuid() == 0 else os.path.dirname(_root())
    os.makedirs(folder, exist_ok=True)
    descriptor = os.open(os.path.join(folder, "jetprov.lock"), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    # The agent of a run that has just ended may need a moment to go.
    for _ in range(20):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.1)
        else:
            os.ftruncate(descriptor, 0)
            os.write(descriptor, request["holder"].encode("utf-8"))
            return
    holder = os.read(descriptor, 1000).decode("utf-8", "replace")
    os.close(descriptor)
    raise Refusal(f"another run is changing this board: {holder}")
