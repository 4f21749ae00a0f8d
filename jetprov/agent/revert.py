"""The board undoes a change by itself, because the controller has not confirmed it in time."""

import contextlib
import json
import os
import subprocess
from typing import Any, Dict

from . import journal, lock
from .common import Refusal
from .serve import perform
from .writing import link


def _replay(orders: Dict[str, Any], number: int, part: str, claimed: str) -> None:
    # Where each replay has got to outlives the reboots that the revert makes.
    position_file = f"{claimed}.{part}-{number}"
    start = int(os.readlink(position_file)) if os.path.islink(position_file) else None
    try:
        # Nobody can log in to help, so another party's edit must not keep a change that locks everyone out.
        request = {"run": orders["run"], "entry": number, "part": part, "start": start, "overwrite": "access"}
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


def main(armed: str) -> None:
    """Renaming the orders is the verdict: a confirmation removes them, and only one of the two can win."""
    claimed = armed + ".claimed"
    with contextlib.suppress(FileNotFoundError):
        os.rename(armed, claimed)
    if not os.path.exists(claimed):
        return
    with open(claimed, encoding="ascii") as file:
        orders = json.load(file)
    lock.seize(orders["run"], "the board's own revert of an unconfirmed change")
    changes = [entry for entry in journal.entries(orders, perform) if entry["number"] >= orders["first"]]
    plan = [(entry["number"], "undo") for entry in reversed(changes) if entry["undoable"]]
    for number, part in plan + [(entry["number"], "repeat") for entry in changes]:
        try:
            _replay(orders, number, part, claimed)
        except (Refusal, OSError) as error:
            # Nobody can help from outside, so whatever can still be put back is.
            print(f"change {number}: {error!a}")
    for step in orders["cleanup"]:
        perform(step)
