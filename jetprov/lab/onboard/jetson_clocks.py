"""The stand-in for jetson_clocks. Like the real script, it exits 0 after most failures."""

import os
import sys

from . import drivers, state
from .clock_report import show
from .drivers import CPUS
from .state import Hardware

_USAGE = """Maximize jetson performance by setting static max frequency to CPU, GPU and EMC clocks.
Usage: jetson_clocks [options]
  --show             display current settings
  --fan              set PWM fan speed to maximal
  --store [file]     store current settings to a file (default: ${HOME}/l4t_dfs.conf)
  --restore [file]   restore saved settings from a file (default: ${HOME}/l4t_dfs.conf)"""


def main(argv: list[str], major: int, lock_maxes_fan: bool) -> int:
    board = state.hardware()
    action = argv[0] if argv else ""
    if action not in ("", "--show", "--fan", "--store", "--restore"):
        if action not in ("-h", "--help"):
            print(f"\033[0;31mUnknown option: {action}\033[0m")
        print(_USAGE, file=sys.stderr)
        return 0
    if action == "--show":
        print(f"SOC family:{board['soc']}  Machine:{board['model']}")
    if os.geteuid() != 0:
        print(f"Error: Run this script({sys.argv[0]}) as a root user")
        return 1
    default_name = "l4t_dfs.conf" if major == 32 else ".jetsonclocks_conf.txt"
    file = argv[1] if len(argv) > 1 else f"{os.environ.get('HOME', '')}/{default_name}"
    if action == "--store":
        return _store(board, major, file)
    if action == "--restore":
        return _restore(board, major, file)
    if action == "--show":
        show(board, major)
    else:
        _lock(board, major, fan=lock_maxes_fan or action == "--fan")
    return 0


def _lock(board: Hardware, major: int, fan: bool) -> None:
    cores_a_clock = board["cores"] // len(board["cpu_clocks"])
    for index, clock in enumerate(board["cpu_clocks"]):
        if any(drivers.is_online(index * cores_a_clock + core) for core in range(cores_a_clock)):
            _raise_floor(clock, "CPU")
    for clock in board["gpu_clocks"].values():
        _raise_floor(clock, "GPU")
    switches = dict.fromkeys(_idle_switches(board), "1") | board["lock_switches"]
    if major >= 39:
        switches[board["emc"]["floor"]] = str(drivers.emc_ceiling(board))
    else:
        switches[board["emc"]["lock"]] = "1"
    if fan:
        switches[board["fan_pwm"]] = "255"
        if major == 32:
            switches["/sys/devices/pwm-fan/temp_control"] = "0"
        else:
            os.system("/usr/bin/systemctl stop nvfancontrol")
    _write_all(board, switches)
    if board["soc"] == "tegra264":
        print("Enabled Legacy persistence mode for GPU 00000000:01:00.0.\nAll done.")


def _raise_floor(clock: state.Domain, name: str) -> None:
    try:
        drivers.write(clock["floor"], drivers.read(clock["ceiling"]))
    except OSError:
        print(f"Error: Failed to max {name} frequency!")


def _store(board: Hardware, major: int, file: str) -> int:
    if os.path.exists(file):
        print(f"File {file} already exists. Can I overwrite it? Y/N:", flush=True)
        if not sys.stdin or sys.stdin.buffer.readline().strip() not in (b"y", b"Y"):
            print(f"Error: file {file} already exists!")
            return 1
    if major > 32:
        print(f"Storing system configuration in {file}")
        is_active = os.system("/usr/bin/systemctl --quiet is-active nvfancontrol") == 0
        state.write_text(_fan_file(), "active\n" if is_active else "inactive\n")
    cores = range(board["cores"])
    paths = [
        *(f"{CPUS}/cpu{core}/online" for core in cores),
        *(f"{CPUS}/cpu{core}/cpufreq/scaling_min_freq" for core in cores),
        *_idle_switches(board),
        *(clock["floor"] for clock in board["gpu_clocks"].values()),
        *board["lock_switches"],
        *([board["emc"]["floor"], board["emc"]["cap"]] if major >= 39 else [board["emc"]["lock"]]),
        *([board["fan_pwm"], "/sys/devices/pwm-fan/temp_control"] if major == 32 else [_fan_file()]),
    ]
    try:
        state.write_text(file, "".join(f"{p}:{drivers.read(p)}\n" for p in paths if os.path.exists(p)))
    except OSError as error:
        print(f"{sys.argv[0]}: {file}: {error.strerror}", file=sys.stderr)
    return 0


def _restore(board: Hardware, major: int, file: str) -> int:
    if not os.path.isfile(file):
        print(f"Error: {file} file not found !")
        return 1
    if major > 32:
        print(f"Restoring system configuration from {file}")
    lines = (line.rpartition(":") for line in state.read_text(file).splitlines())
    _write_all(board, {path: value for path, _, value in lines if path})
    # The fan goes back to its state of that moment too, whatever has happened since.
    if major > 32 and os.path.exists(_fan_file()):
        os.system(
            f"/usr/bin/systemctl {'start' if drivers.read(_fan_file()) == 'active' else 'stop'} nvfancontrol"
        )
    return 0


def _fan_file() -> str:
    return f"{os.environ.get('HOME', '')}/.jetsonclocks_fan.txt"


def _idle_switches(board: Hardware) -> list[str]:
    states = range(len(board["idle_states"]))
    return [f"{CPUS}/cpu{core}/cpuidle/state{n}/disable" for core in range(board["cores"]) for n in states]


def _write_all(board: Hardware, values: dict[str, str]) -> None:
    for path, value in values.items():
        try:
            drivers.write(path, value)
        except OSError as error:
            print(f"{sys.argv[0]}: {path}: {error.strerror}", file=sys.stderr)
    drivers.settle(board)
