"""The agent's loop: take a batch of requests, answer each, and show signs of life meanwhile."""

import contextlib
import itertools
import os
import signal
import sys
import threading
import time
from typing import Any, Callable, Dict, Iterable

from . import (
    accounts,
    deployed,
    file_info,
    journal,
    lock,
    processes,
    reading,
    records,
    resumable_upload,
    system_info,
    writing,
)
from .common import Refusal, Request, portable
from .wire import HEARTBEAT, Channel, ControllerGone, Payload, encoded, frame

# Guesses must neither keep real work waiting for long nor push a reply past its limit.
_SECONDS_FOR_GUESSES = 20
_BYTES_FOR_GUESSES = 4 << 20
_NOT_WORTH_IT = encoded({"error": "this guess was left out"})
_PROGRAMS_AT_ONCE = 4


def _ask_for_reboot(_: Request) -> None:
    """Ends the batch here. The controller decides, reboots, and sends the rest to the next boot's agent."""
    raise Refusal("a reboot is needed")


_AS_THE_REQUESTS_USER: Dict[str, Callable[[Request], Any]] = {
    "stat": reading.stat_path,
    "resolve": reading.resolve,
    "read": reading.read,
    "piece": reading.read_piece,
    "status": file_info.status,
    "listing": file_info.listing,
    "locate": file_info.locate,
    "identity": file_info.identity,
    "tree": reading.tree,
    "glob": reading.match,
    "mkdir": writing.make_folder,
    "link": writing.link,
    "attributes": writing.set_attributes,
    "touch": writing.touch,
    "remove": writing.remove,
}
_AS_THE_AGENT: Dict[str, Callable[[Request], Any]] = {
    "run": processes.run,
    "on_exit": processes.on_exit,
    "machine": system_info.describe,
    "clock": system_info.clock,
    "user": accounts.find_user,
    "group": accounts.find_group,
    "incoming": resumable_upload.held,
    "reboot": _ask_for_reboot,
    "lock": lock.acquire,
    "read_status": journal.read_status,
    "write_status": journal.write_status,
    "read_record": records.read,
    "write_record": records.write,
    "deployed": deployed.read,
    "add_deployed": deployed.add,
    "runs": journal.runs,
    "entries": lambda request: journal.entries(request, perform),
    "record": journal.record,
    "applied": lambda request: journal.mark_applied(request, perform),
    "forget": journal.forget,
    "sweep": journal.sweep,
    "replay": lambda request: journal.replay(request, perform),
}


def perform(request: Request, payload: Iterable[bytes] = ()) -> Any:
    verb = request["verb"]
    if verb in _AS_THE_AGENT:
        return _AS_THE_AGENT[verb](request)
    with accounts.acting_as(accounts.actor(request)):
        if verb == "write":
            return (resumable_upload if "resume_at" in request else writing).write(request, payload)
        return _AS_THE_REQUESTS_USER[verb](request)


def _overdue(*_: Any) -> None:
    raise Refusal("the board did not finish the request in time")


def _answer(request: Request, payload: Payload) -> Dict[str, Any]:
    try:
        # A program keeps its own deadline, so that its process group can be ended in good order.
        if request["verb"] not in ("run", "replay"):
            signal.setitimer(signal.ITIMER_REAL, request["timeout"])
        try:
            return {"value": perform(request, payload)}
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except Refusal as refusal:
        return dict(refusal.details, error=str(refusal))
    except OSError as error:
        subject = portable(error.filename) + ": " if isinstance(error.filename, str) else ""
        return {"error": subject + (error.strerror or str(error)), "errno": error.errno}
    except Exception as error:
        return {"error": f"the agent failed on '{request['verb']}': {error!r}"}


def _answer_batch(channel: Channel, batch: Dict[str, Any]) -> bytes:
    requests, answers = batch["requests"], []
    stopped = False
    room, guessing_since = _BYTES_FOR_GUESSES, None
    for index, request in enumerate(requests):
        payload = Payload(channel, request.get("size", 0) if request["verb"] == "write" else 0)
        is_guess = request.get("guess")
        if is_guess:
            guessing_since = guessing_since or time.monotonic()
        if guessing_since and (room < 0 or time.monotonic() > guessing_since + _SECONDS_FOR_GUESSES):
            processes.abandon(request)
            answers += [] if stopped else [_NOT_WORTH_IT]
        elif not stopped:
            if request.get("overlap") and request["verb"] == "run":
                programs = (later for later in requests[index:] if later["verb"] == "run")
                for program in itertools.islice(programs, _PROGRAMS_AT_ONCE):
                    processes.start_early(program)
            answer = _answer(request, payload)
            stopped = batch["stop_at_error"] and "error" in answer and not is_guess
            answers.append(encoded(answer))
            if is_guess:
                room -= len(answers[-1])
                answers[-1] = answers[-1] if room >= 0 else _NOT_WORTH_IT
        payload.discard()
    resumable_upload.release()
    return b"[" + b",".join(answers) + b"]"


def _beat(channel: Channel, busy: threading.Event, interval: float) -> None:
    # With the controller gone, the batch in hand is still better finished than dropped.
    with contextlib.suppress(ControllerGone):
        while busy.wait():
            time.sleep(interval)
            if busy.is_set():
                line = processes.latest_line[:]
                channel.send(frame({"progress": line[0][:200]}) if line else HEARTBEAT)


def _greeting() -> Dict[str, Any]:
    with open("/proc/sys/kernel/random/boot_id", encoding="ascii") as file:
        boot_id = file.read().strip()
    is_root = os.getuid() == 0
    login = (is_root and os.environ.get("SUDO_USER")) or accounts.actor({}).pw_name
    return {
        "is_root": is_root,
        "login": portable(login),
        "boot_id": boot_id,
        "python": portable(sys.executable),
        "environment": {
            portable(key): portable(value) for key, value in accounts.login_environment().items()
        },
    }


def main(silence_limit: float) -> None:
    """`silence_limit` is how long the controller waits for a sign of life; the agent is more patient."""
    signal.signal(signal.SIGALRM, _overdue)
    channel = Channel(patience=4 * silence_limit)
    busy = threading.Event()
    threading.Thread(target=_beat, args=(channel, busy, min(silence_limit / 4, 2)), daemon=True).start()
    with contextlib.suppress(ControllerGone):
        channel.send(channel.packer.frame(encoded(_greeting())))
        while True:
            batch = channel.receive()
            busy.set()
            answers = _answer_batch(channel, batch)
            busy.clear()
            channel.send(channel.packer.frame(answers))
    # The controller may be waiting for the end, and the interpreter has nothing to tidy.
    os._exit(0)
