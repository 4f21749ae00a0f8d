"""What `jetson_clocks --show` prints after its first line, in each release's layout."""

import os
import sys

from . import drivers
from .drivers import CPUS, read
from .state import Hardware


def show(board: Hardware, major: int) -> None:
    offline = f", Offline CPUs: {read(f'{CPUS}/offline')}" if major >= 38 else ""
    print(f"Online CPUs: {read(f'{CPUS}/online')}{offline}")
    if board["soc"] == "tegra210":
        print("CPU Cluster Switching: Disabled")
    # Up to r35 the script walks a glob, so cpu10 comes before cpu2.
    for core in range(board["cores"]) if major >= 36 else sorted(range(board["cores"]), key=str):
        print(_cpu_row(board, major, core))
    for label, clock in board["gpu_clocks"].items():
        if os.path.exists(clock["floor"]):
            print(label, _rates(read(clock["floor"]), read(clock["ceiling"]), read(clock["current"])))
        else:
            print("Error! Unknown GPU!")
    if major >= 36 and board["soc"] == "tegra234":
        print(f"Active GPU TPCs: {drivers.active_tpcs(board)}")
    emc = board["emc"]
    override = f" FreqOverride={read(emc['lock'])}" if major < 39 else ""
    print("EMC", _rates(read(emc["floor"]), drivers.emc_ceiling(board), read(emc["rate"])) + override)
    for accelerator in board["accelerators"] if major > 32 else []:
        label, rate = accelerator["label"], read(accelerator["cap"])
        width = 12 if label.startswith("DLA") else 10
        print(f"{label + ':':{width}} Online={int(board['soc'] != 'tegra264')}", _rates(0, rate, rate))
    _show_fan(board, major)
    sys.stdout.flush()
    os.system("/usr/sbin/nvpmodel -q | grep 'NV Power Mode' || echo")


def _cpu_row(board: Hardware, major: int, core: int) -> str:
    cpu = f"{CPUS}/cpu{core}"
    name = f"cpu{core}:".ljust(6 if major >= 36 else 0)
    online = f" Online={read(f'{cpu}/online')}" if major < 38 else ""
    rates = _rates(*(read(f"{cpu}/cpufreq/scaling_{which}_freq") for which in ("min", "max", "cur")))
    idle = "".join(
        f"{idle_state}={1 - drivers.number(f'{cpu}/cpuidle/state{index}/disable')} "
        for index, idle_state in enumerate(board["idle_states"])
    )
    return f"{name}{online} Governor={read(f'{cpu}/cpufreq/scaling_governor')} {rates} IdleStates: {idle}"


def _rates(floor: object, ceiling: object, current: object) -> str:
    return f"MinFreq={floor} MaxFreq={ceiling} CurrentFreq={current}"


def _show_fan(board: Hardware, major: int) -> None:
    pwm = read(board["fan_pwm"])
    if major == 32:
        print(f"Fan: speed={pwm}" if board["soc"] == "tegra210" else f"Fan: PWM={pwm}")
        return
    managed = os.system("/usr/bin/systemctl --quiet is-active nvfancontrol") == 0
    if major < 36:
        print(f"FAN Dynamic Speed control={'active' if managed else 'inactive'} hwmon0_pwm1={pwm}")
        return
    row = f"FAN Dynamic Speed Control={'nvfancontrol' if managed else 'disabled'} hwmon0_pwm1"
    print(f"{row}={pwm}")
    if major >= 38:
        print(f"{row}_enable=1")
