"""A DLA core, as one process uses it."""

import fcntl
import os

from . import drivers, state

# Slots are byte locks on the device node: shared by all processes, and freed however one of them ends.
_COUNTER_LOCK = 1000
_AUTOSUSPEND_MS = 500


class DlaCore:
    def __init__(self, index: int, device: str, slots: int) -> None:
        self._node = os.open(f"/dev/nvhost-ctrl-nvdla{index}", os.O_RDWR)
        self._power = f"{device}/power"
        self._slots = slots
        self._wraps = state.hardware()["dla_counter_wraps"]
        self._held: set[int] = set()

    def load(self, loadables: int) -> bool:
        """Take a slot for each loadable of one context, or none."""
        taken: list[int] = []
        for slot in range(self._slots):
            if len(taken) < loadables and slot not in self._held and self._try_lock(slot):
                taken.append(slot)
        if len(taken) == loadables:
            self._held.update(taken)
            return True
        for slot in taken:
            fcntl.lockf(self._node, fcntl.LOCK_UN, 1, slot)
        return False

    def count_activity(self, milliseconds: int) -> None:
        counter = f"{self._power}/runtime_active_time"
        fcntl.lockf(self._node, fcntl.LOCK_EX, 1, _COUNTER_LOCK)
        count = drivers.number(counter) + milliseconds
        # Kernel 4.9 prints a count of 32 bits as a signed number.
        drivers.write(counter, (count + 2**31) % 2**32 - 2**31 if self._wraps else count)
        drivers.write(f"{self._power}/runtime_status", "active")
        fcntl.lockf(self._node, fcntl.LOCK_UN, 1, _COUNTER_LOCK)

    def wake(self, times: int) -> None:
        """A ping, or a query of the firmware's version, powers the core as work does."""
        self.count_activity(times * _AUTOSUSPEND_MS)
        self.suspend()

    def suspend(self) -> None:
        """Another process that is still at work marks the core active again within its next tick."""
        drivers.write(f"{self._power}/runtime_status", "suspended")

    def _try_lock(self, slot: int) -> bool:
        try:
            fcntl.lockf(self._node, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
        except BlockingIOError:
            return False
        return True
