"""The board undoes a change by itself, because the controller has not confirmed it in time."""

import contextlib
import itertools
import json
import os
import subprocess
from typing import Any, Dict, List, Optional, Tuple

from . import journal, lock, system_info
from .common import Refusal
from .serve import perform
from .writing import delete, link


def _replay(orders: Dict[str, Any], run: str, number: int, part: str, claimed: str) -> None:
    # Where each replay has got to outlives the reboots that the revert makes.
    position_file = f"{claimed}.{run}-{part}-{number}"
    start = int(os.readlink(position_file)) if os.path.islink(position_file) else None
    try:
        # Nobody can log in to help, so another party's edit must not keep a change that locks everyone out.
        request = {"run": run, "entry": number, "part": part, "start": start, "overwrite": "access"}
        journal.replay(request, perform)
    except Refusal as refusal:
        step, outcome = refusal.details.get("step", {}), refusal.details.get("outcome")
        prompt = step.get("reboot_prompt")
        prompted = prompt and outcome and prompt["text"] in outcome["stdout"] + outcome["stderr"]
        if not (orders["may_reboot"] and (prompted or step.get("verb") == "reboot")):
            raise
        # The timer is still enabled, so the next boot takes the revert up again.
        link({"path": position_file, "target": str(refusal.details["index"] + 1)})
        if prompted:
            perform(dict(step, stdin=prompt["answer"], check=False))
        else:
            subprocess.call(["systemctl", "reboot"])
        raise SystemExit from None


def _is_due(patience: Optional[Dict[str, Any]], note: str) -> bool:
    """With `patience`, time counts only while no run holds the board. `note` says since when that is."""
    if not patience:
        return True
    clock = system_info.clock({})
    seen = os.readlink(note).split() if os.path.islink(note) else []
    if lock.is_held():
        delete(note)
        return False
    if seen[:1] != [clock["boot_id"]]:
        link({"path": note, "target": "{boot_id} {monotonic}".format(**clock)})
        return False
    seconds = patience["this_boot" if clock["boot_id"] == patience["boot_id"] else "later_boot"]
    return bool(clock["monotonic"] - float(seen[1]) >= seconds)


def _plan(orders: Dict[str, Any]) -> List[Tuple[str, int, str]]:
    """Newest first, until a change has no undo. Then the restarts that came after those are repeated."""
    changes = [
        (run, entry)
        for run, first in [*orders.get("earlier", ()), (orders["run"], orders["first"])]
        for entry in journal.entries({"run": run}, perform)
        if entry["number"] >= first
    ]
    undone = list(
        itertools.takewhile(lambda one: one[1]["undoable"] or one[1]["is_handler"], reversed(changes))
    )
    plan = [(run, entry["number"], "undo") for run, entry in undone if entry["undoable"]]
    return plan + [(run, entry["number"], "repeat") for run, entry in reversed(undone) if plan]


def main(armed: str) -> None:
    """Renaming the orders is the verdict: a confirmation removes them, and only one of the two can win."""
    claimed = armed + ".claimed"
    with contextlib.suppress(FileNotFoundError):
        with open(armed, encoding="ascii") as file:
            if not _is_due(json.load(file).get("patience"), armed + ".free"):
                return
        os.rename(armed, claimed)
    if not os.path.exists(claimed):
        return
    with open(claimed, encoding="ascii") as file:
        orders = json.load(file)
    lock.seize(orders["run"], "the board's own revert of an unconfirmed change")
    for run, number, part in _plan(orders):
        try:
            _replay(orders, run, number, part, claimed)
        except (Refusal, OSError) as error:
            # Nobody can help from outside, so whatever can still be put back is.
            print(f"change {number}: {error!a}")
    for step in orders["cleanup"]:
        perform(step)
