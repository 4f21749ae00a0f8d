"""The stand-in for tegrastats: an idle board, in its release's format, with the temperatures of sysfs."""

import os
import signal
import time
from glob import glob

from . import drivers, state

_IDLE_MIB = 1300
_RAILS = {
    "tegra210": ("POM_5V_IN", "POM_5V_GPU", "POM_5V_CPU"),
    "tegra264": ("VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0", "VIN"),
    "AGX tegra194": ("GPU", "CPU", "SOC", "CV", "VDDRQ", "SYS5V"),
    "AGX tegra234": ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"),
}


def main(argv: list[str], major: int) -> int:
    if argv and not (len(argv) == 2 and argv[0] == "--interval" and argv[1].isdecimal()):
        print("Usage: tegrastats [--interval <millisec>]")
        return 0 if argv == ["--help"] else 1
    for number in (signal.SIGPIPE, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    board = state.hardware()
    while True:
        time.sleep(int(argv[1]) / 1000 if argv else 1)
        fields = [*_memory(board, major), *_processors(board, major), *_heat(major), *_power(board, major)]
        print(*fields, flush=True)


def _memory(board: state.Hardware, major: int) -> list[str]:
    total = board["memory_mib"]
    stamp = [time.strftime("%m-%d-%Y %H:%M:%S")] if major > 32 else []
    swap = [f"SWAP 0/{total // 2}MB (cached 0MB)"] if major < 38 else []
    return [*stamp, f"RAM {_IDLE_MIB}/{total}MB (lfb {(total - _IDLE_MIB) // 8}x4MB)", *swap]


def _processors(board: state.Hardware, major: int) -> list[str]:
    cores = [
        f"0%@{drivers.number(f'{drivers.CPUS}/cpu{core}/cpufreq/scaling_cur_freq') // 1000}"
        if drivers.is_online(core)
        else "off"
        for core in range(board["cores"])
    ]
    cpu, is_thor = f"CPU [{','.join(cores)}]", board["soc"] == "tegra264"
    if os.geteuid():
        return [cpu, *(["EMC_FREQ 0%"] if major < 36 else []), *([] if is_thor else ["GR3D_FREQ 0%"])]
    mhz = drivers.number(next(iter(board["gpu_clocks"].values()))["current"]) // 1_000_000
    gpu = f"@[{mhz},{mhz},{mhz}]" if is_thor else f"0%@{mhz}" if major < 35 else f"0%@[{mhz}]"
    return [cpu, f"EMC_FREQ 0%@{drivers.number(board['emc']['rate']) // 1_000_000}", f"GR3D_FREQ {gpu}"]


def _heat(major: int) -> list[str]:
    fields = []
    for zone in sorted(glob("/sys/class/thermal/thermal_zone*")):
        degrees = f"{drivers.number(f'{zone}/temp') / 1000:g}C"
        name = drivers.read(f"{zone}/type").partition("-")[0]
        fields.append(f"{name}@{degrees}/{degrees}" if major >= 39 else f"{name}@{degrees}")
    return fields + (["PMIC@100C"] if major == 32 else [])


def _power(board: state.Hardware, major: int) -> list[str]:
    usual = _RAILS.get(board["soc"], ("VDD_IN", "VDD_CPU_GPU_CV", "VDD_SOC"))
    rails = _RAILS.get(f"AGX {board['soc']}", usual) if "AGX" in board["model"] else usual
    reading = "/".join(["1200mW" if major > 32 else "1200"] * (3 if major >= 39 else 2))
    return [f"{rail} {reading}" for rail in rails]
