"""What can go wrong with a board. Its supervisor plays the hardware's faults, and scripts the others."""

import shlex
import tempfile
import time
from contextlib import suppress
from enum import Enum
from pathlib import Path

from jetprov.errors import InputError, did_you_mean
from jetprov.lab.board import Board
from jetprov.lab.errors import LabError, LabUnavailable
from jetprov.lab.onboard.state import PROGRAMS

_SCRIPT = f"{PROGRAMS}/onboard/faults.sh"
_FAKETIME = f"{PROGRAMS}/libfaketime.so"
_WRONG_TIME = 24 * 3600


class Fault(str, Enum):
    CUT_LINK = "cut-link"
    STALL_LINK = "stall-link"
    POWER_LOSS = "power-loss"
    FULL_DISK = "full-disk"
    APT_LOCK = "apt-lock"
    NO_RETURN = "no-return"
    FAILING_SCRIPT = "failing-script"
    WRONG_CLOCK = "wrong-clock"
    CLEAR = "clear"


def inject(board: Board, kind: str) -> None:
    """Returns when the fault is in force; for a power loss and `clear`, when the board has booted."""
    match kind:
        case Fault.CUT_LINK | Fault.STALL_LINK | Fault.FULL_DISK | Fault.NO_RETURN:
            board.tell_supervisor(Fault(kind).value)
        case Fault.POWER_LOSS:
            _lose_power(board)
        case Fault.APT_LOCK | Fault.FAILING_SCRIPT:
            _play(board, Fault(kind))
        case Fault.WRONG_CLOCK:
            _lend_faketime(board)
            _play(board, Fault.WRONG_CLOCK, _FAKETIME, str(_WRONG_TIME - int(time.time())))
        case Fault.CLEAR:
            board.tell_supervisor(Fault.CLEAR.value)
            _clear_on_board(board)
        case _:
            kinds = [fault.value for fault in Fault]
            raise InputError(f"the lab has no fault '{kind}'", remedy=did_you_mean(kind, kinds))


def _play(board: Board, fault: Fault, *arguments: str) -> None:
    board.sh(shlex.join([_SCRIPT, fault.value, *arguments]))


def _lose_power(board: Board) -> None:
    before = board.boot_id()
    board.tell_supervisor(Fault.POWER_LOSS.value)
    try:
        board.wait_until_booted(after=before)
    except LabError:
        if not board.is_stopped():
            raise


def _clear_on_board(board: Board) -> None:
    # A reboot that was under way may take the first attempt with it.
    with suppress(LabError):
        board.wait_until_booted()
        _play(board, Fault.CLEAR)
        return
    board.tell_supervisor(Fault.CLEAR.value)
    board.wait_until_booted()
    _play(board, Fault.CLEAR)


def _lend_faketime(board: Board) -> None:
    """No namespace covers the time of day, so the board's programs are told a lie instead."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library:
        raise LabUnavailable("a wrong clock needs libfaketime", "Run: apt-get install libfaketime")
    # Its clock_nanosleep shifts monotonic deadlines too, which breaks time.sleep from Python 3.11 on.
    # Under another name it is never called.
    with tempfile.TemporaryFile() as content:
        content.write(library.read_bytes().replace(b"clock_nanosleep\0", b"clock_unusedfun\0"))
        content.seek(0)
        board.sh(f"cat > {_FAKETIME}.new && mv {_FAKETIME}.new {_FAKETIME}", stdin=content)
