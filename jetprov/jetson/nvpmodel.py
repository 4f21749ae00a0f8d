"""What `nvpmodel -q` says, and whether the hardware agrees. The mode that it names is only the saved one."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jetprov.errors import UnreadableOutput

PROGRAM = "/usr/sbin/nvpmodel"
USUAL_CONF = "/etc/nvpmodel.conf"
STATE = "/var/lib/nvpmodel"
# On r32, where nvpmodel keeps the fan's profile.
FAN_PROFILE = "/sys/bus/platform/devices/pwm-fan/fan_profile"
NONE_SAVED = "no power mode has been saved"
REBOOT_PROMPT = "DO YOU WANT TO REBOOT NOW?"

_MODE = re.compile(r"NV Power Mode: *(\S.*?)[ \r]*\n *(\d+) *\r?$", re.MULTILINE)
_FAN = re.compile(r"NV Fan Mode: *(\S+)")
_NO_MODE = ("power mode is not set", "/var/lib/nvpmodel/conf_file_path")
_CONF_FILE = re.compile(r"^NVPM VERB: Config file: (.*\S)", re.MULTILINE)
_SETTING = re.compile(r"NVPM VERB: PARAM (\S+): ARG (\S+): PATH (.+): REAL_VAL: ?(.*?) CONF_VAL: (\S+)\s*")
_CPU = re.compile(r"/cpu(\d+)/")
# -1 in the conf is shown as the largest integer, of 32 bits on r32 and of 64 later.
_UNCAPPED = (-1, 0, 2**31 - 1, 2**63 - 1)
# Where a clock publishes no table, this stands in for one step of it.
_TOLERANCE = 0.1


@dataclass(frozen=True)
class Setting:
    parameter: str
    argument: str
    path: str
    real: str
    conf: str

    @property
    def frequency_table(self) -> str:
        """Where the kernel would list the steps of this clock."""
        folder, name = posixpath.split(self.path)
        return f"{folder}/{'scaling_' if name.startswith('scaling_') else ''}available_frequencies"


@dataclass(frozen=True)
class SavedMode:
    id: int
    name: str
    # These two come with --verbose only.
    conf_file: str | None = None
    settings: Sequence[Setting] = ()
    # On r32, and only on modules whose fan nvpmodel controls.
    fan: str | None = None

    @property
    def caps(self) -> list[Setting]:
        """The frequency ceilings, less those of cores that the mode turns off."""
        offline = {_cpu(row) for row in self.settings if row.parameter == "CPU_ONLINE" and row.conf == "0"}
        return [
            row for row in self.settings if row.argument == "MAX_FREQ" and (_cpu(row) or "-") not in offline
        ]


def _cpu(setting: Setting) -> str | None:
    match = _CPU.search(setting.path)
    return match[1] if match else None


def parse_query(output: str) -> SavedMode | None:
    """None when no mode has been saved. Errors beside a mode are harmless: they come with not being root."""
    mode = _MODE.search(output)
    if not mode:
        if any(sign in output for sign in _NO_MODE):
            return None
        raise UnreadableOutput("nvpmodel -q", output)
    settings = []
    for line in output.splitlines():
        if line.startswith("NVPM VERB: PARAM "):
            row = _SETTING.fullmatch(line)
            if not row:
                raise UnreadableOutput("nvpmodel -q --verbose", line)
            settings.append(Setting(*row.groups()))
    conf_file, fan = _CONF_FILE.search(output), _FAN.search(output)
    return SavedMode(
        int(mode[2]), mode[1], conf_file[1] if conf_file else None, settings, fan[1] if fan else None
    )


def refused_conf(output: str) -> str | None:
    match = re.search(r"^NVPM ERROR: Failed to parse (.+)", output, re.MULTILINE)
    return match[1] if match else None


def parse_frequency_table(text: str) -> list[int]:
    try:
        return sorted({int(step) for step in text.split()})
    except ValueError:
        raise UnreadableOutput("a table of frequencies", text) from None


def disagreements(mode: SavedMode, tables: Mapping[str, Sequence[int]]) -> list[str]:
    """Where the hardware is not in the saved mode.

    Only cores and ceilings count. Floors, power control and gating masks differ on healthy boards too.
    """
    cores = [row for row in mode.settings if row.parameter == "CPU_ONLINE"]
    if not cores and not mode.caps:
        raise UnreadableOutput("nvpmodel -q --verbose, which lists no core and no clock", str(mode))
    wrong = [row for row in cores if row.real != row.conf]
    wrong += [row for row in mode.caps if not _cap_holds(row, tables.get(row.frequency_table))]
    return [f"{row.parameter} {row.argument} is {row.real}, not {_wanted(row)}" for row in wrong]


def _wanted(setting: Setting) -> str:
    return "uncapped" if setting.argument == "MAX_FREQ" and int(setting.conf) in _UNCAPPED else setting.conf


def _cap_holds(setting: Setting, table: Sequence[int] | None) -> bool:
    try:
        real, cap = int(setting.real), int(setting.conf)
    except ValueError:
        raise UnreadableOutput("a frequency from nvpmodel -q --verbose", str(setting)) from None
    if not table:
        return cap in _UNCAPPED or abs(real - cap) <= _TOLERANCE * cap
    if cap in _UNCAPPED:
        cap = table[-1]
    # A cap snaps to a step of the table, up or down.
    low, high = sorted((real, min(cap, table[-1])))
    return not any(low < step < high for step in table)
