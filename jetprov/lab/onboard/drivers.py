"""What the kernel's drivers do with values written to sysfs, which on a lab board is plain files."""

import errno
import json
import os
from contextlib import suppress

from .state import GATING_MASKS, GOLDEN_CONTEXT, Domain, Hardware, read_json, read_text, write_text

CPUS = "/sys/devices/system/cpu"


def read(path: str) -> str:
    return read_text(path).strip()


def number(path: str) -> int:
    return int(read(path))


def write(path: str, value: object) -> None:
    """Fails as a write to that file would, and never shows a reader half a value."""
    target = os.path.realpath(path)
    if not target.startswith("/sys/"):
        write_text(target, f"{value}\n")
        return
    os.close(os.open(path, os.O_WRONLY))
    if read(target).isdecimal() and not str(value).removeprefix("-").isdecimal():
        raise OSError(errno.EINVAL, os.strerror(errno.EINVAL), path)
    before = os.stat(target)
    draft = f"{os.path.dirname(target)}/.{os.getpid()}"
    write_text(draft, f"{value}\n")
    os.chmod(draft, before.st_mode)
    os.chown(draft, -1, before.st_gid)
    os.replace(draft, target)


def is_online(core: int) -> bool:
    return read(f"{CPUS}/cpu{core}/online") == "1"


def core_list(cores: list[int]) -> str:
    """As the kernel writes it: 0-3,6."""
    starts = [core for core in cores if core - 1 not in cores]
    ends = [core for core in cores if core + 1 not in cores]
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(starts, ends, strict=True))


def emc_ceiling(board: Hardware) -> int:
    emc = board["emc"]
    return _nearest(emc["steps"], number(emc["cap"]) or emc["steps"][-1])


def gating_masks() -> dict[str, str]:
    masks: dict[str, str] = read_json(GATING_MASKS)
    return masks


def refuses_mask(name: str, value: str) -> bool:
    """Once the GPU has been used, it takes only the mask that it already has."""
    return os.path.exists(GOLDEN_CONTEXT) and gating_masks().get(name, "0") != value


def set_mask(board: Hardware, name: str, path: str, value: str) -> None:
    write(path, board["mask_reads_as"].get(value, value))
    write_text(GATING_MASKS, json.dumps(gating_masks() | {name: value}))


def active_tpcs(board: Hardware) -> int:
    # A set bit gates a TPC. Orin has eight bits whatever the module; the other masks are not per TPC.
    mask = int(gating_masks().get("TPC_PG_MASK", "0"))
    return min(board["tpcs"], (8 if board["soc"] == "tegra234" else 4) - mask.bit_count())


def settle(board: Hardware) -> None:
    """Snap what was written to the clock tables, and update the files that follow from it."""
    for domain in (*board["cpu_clocks"], *board["gpu_clocks"].values()):
        # A test may take a clock's files away, to play a driver that is late or broken.
        with suppress(OSError):
            _settle_domain(domain)
    for state, wanted in (("online", True), ("offline", False)):
        write(f"{CPUS}/{state}", core_list([n for n in range(board["cores"]) if is_online(n) == wanted]))
    for clock in board["accelerators"]:
        rate = min(number(clock["cap"]), clock["highest"])
        for path in (clock["cap"], f"{clock['debug']}/clk_rate", f"{clock['debug']}/clk_max_rate"):
            write(path, rate)
    emc = board["emc"]
    write(emc["cap"], min(number(emc["cap"]), emc["steps"][-1]))
    ceiling = emc_ceiling(board)
    write(emc["floor"], min(number(emc["floor"]), ceiling))
    # Unlocked, the rate often sits at the ceiling too.
    idle = max(number(emc["floor"]), min(ceiling, 2133000000))
    write(emc["rate"], ceiling if read(emc["lock"]) == "1" else idle)


def _settle_domain(domain: Domain) -> None:
    ceiling = _nearest(domain["steps"], number(domain["ceiling"]))
    floor = min(ceiling, _nearest(domain["steps"], number(domain["floor"])))
    write(domain["ceiling"], ceiling)
    write(domain["floor"], floor)
    write(domain["current"], floor)


def _nearest(steps: list[int], wanted: int) -> int:
    return min(steps, key=lambda step: abs(step - wanted))
