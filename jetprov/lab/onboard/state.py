"""Where the simulation keeps its state on a board, and the shape of it."""

import json
from typing import Any, TypedDict

USER = "nvidia"
PROGRAMS = "/usr/lib/jetson-lab"
HARDWARE = f"{PROGRAMS}/hardware.json"
IDENTITY = "/var/lib/jetson-lab/identity.json"
SERIAL_NUMBER = "/var/lib/jetson-lab/serial-number"
FIRMWARE = "/var/lib/jetson-lab/firmware.json"
# An empty file for each boot that nothing has confirmed, so that a full disk does not stop the count.
UNCONFIRMED_BOOTS = "/var/lib/jetson-lab/unconfirmed-boots"
# A user may create this, and nvbootctrl then says that the board was flashed with root file system A/B.
ROOTFS_AB = "/var/lib/jetson-lab/rootfs-ab"
CAPSULE = "/boot/efi/EFI/UpdateCapsule/TEGRA_BL.Cap"
# A user may write {"noise": 0.03, "slowdown": 1.2} here: the spread between runs, and a factor on all times.
# {"dla_wakeups": 2} makes each run that names a DLA core wake it that often, though it gives it no work.
LATENCY = "/etc/lab-latency.json"

# On r32.
FAN_PROFILES = tuple(f"/sys/bus/platform/devices/{one}/fan_profile" for one in ("pwm-fan", "thermal-fan-est"))

# Lost at each reboot.
RUNTIME = "/run/jetson-lab"
RUNNING_KERNEL = f"{RUNTIME}/kernel.json"
GATING_MASKS = f"{RUNTIME}/masks.json"
GOLDEN_CONTEXT = f"{RUNTIME}/golden-context"

# Under nsys: the file where a program notes its inferences, its loadables and whether it uses cuDLA.
TRACE_VARIABLE = "JETSON_LAB_TRACE"


class Identity(TypedDict):
    hostname: str
    password: str
    host_key: str
    host_public_key: str
    authorized_key: str


class Kernel(TypedDict):
    """What a stand-in kernel image holds."""

    release: str
    version: str
    enqueue_ms: float


class Firmware(TypedDict):
    version: str
    capsule_status: int
    slot: str


class Domain(TypedDict):
    """The files of a clock that a governor scales."""

    floor: str
    ceiling: str
    current: str
    steps: list[int]


class Emc(TypedDict):
    cap: str
    rate: str
    floor: str
    lock: str
    steps: list[int]


class Accelerator(TypedDict):
    """A clock that nvpmodel caps and jetson_clocks only shows."""

    label: str
    cap: str
    debug: str
    highest: int


class Hardware(TypedDict):
    soc: str
    model: str
    memory_mib: int
    cores: int
    idle_states: list[str]
    cpu_clocks: list[Domain]
    gpu_clocks: dict[str, Domain]
    gpu_name: str
    sm: int
    tpcs: int
    gpu_slowness: float
    profile_switch_ms: dict[str, float]
    mask_reads_as: dict[str, str]
    emc: Emc
    accelerators: list[Accelerator]
    dla_devices: list[str]
    dla_counter_wraps: bool
    lock_switches: dict[str, str]
    fan_pwm: str
    files: dict[str, str]
    links: dict[str, str]
    root_only: list[str]


def read_text(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def write_text(path: str, text: str) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def read_json(path: str) -> Any:
    return json.loads(read_text(path))


def hardware() -> Hardware:
    description: Hardware = read_json(HARDWARE)
    return description
