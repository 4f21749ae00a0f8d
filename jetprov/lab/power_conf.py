"""Write a module's nvpmodel and fan confs, with the quirks of NVIDIA's own files."""

from collections.abc import Iterator

from jetprov.lab.onboard.drivers import CPUS
from jetprov.lab.profiles import Mode
from jetprov.lab.sysfs import Sysfs

_PREAMBLE = """\
# Power modes of a virtual board.
#
# A parameter names the files behind its arguments:
# < PARAM TYPE=FILE NAME=param_name >
# ARG_NAME /path/in/sysfs
#
# A mode gives them values, in kHz for a CPU and in Hz otherwise. -1 is no cap.
# < POWER_MODEL ID=id_num NAME=mode_name >
# param_name ARG_NAME value
#
# The mode of a board that has none saved:
# < PM_CONFIG DEFAULT=default_mode >
"""


FAN_CONF = """\
# Fan profiles of a virtual board. Its daemon reads only the default profile's name.
POLLING_INTERVAL 2

<FAN 1>
\tFAN_PROFILE cool {
\t\t#TEMP\tHYST\tPWM\tRPM
\t\t0\t0\t255\t3000
\t}
\tFAN_PROFILE quiet {
\t\t0\t0\t170\t2000
\t}
\tFAN_DEFAULT_PROFILE quiet
"""


def power_conf(sysfs: Sysfs) -> str:
    module = sysfs.module
    sections = [_PREAMBLE, *_params(sysfs), *(_mode(sysfs, mode) for mode in module.modes)]
    sections.append(f"< PM_CONFIG DEFAULT={module.default_mode} >\n")
    if sysfs.major == 32 and module.soc != "tegra210":
        sections.append("< FAN_CONFIG DEFAULT=quiet >\n")
    return "\n".join(sections)


def _params(sysfs: Sysfs) -> Iterator[str]:
    cpu = sysfs.module.cpu
    yield _param("FILE", "CPU_ONLINE", {f"CORE_{n}": f"{CPUS}/cpu{n}/online" for n in range(cpu.cores)})
    for kind in dict.fromkeys(kind for mode in sysfs.module.modes for kind in mode.masks):
        path = "/dev/null" if kind == "GPU" else f"{sysfs.gpu_device}/{kind.lower()}_pg_mask"
        yield _param("FILE", f"{kind}_POWER_GATING", {f"{kind}_PG_MASK": path})
    control = f"{sysfs.gpu_device}/power/control"
    yield _param("FILE", "GPU_POWER_CONTROL_ENABLE", {"GPU_PWR_CNTL_EN": control})
    yield _param("FILE", "GPU_POWER_CONTROL_DISABLE", {"GPU_PWR_CNTL_DIS": control})
    for name, core in _cpu_params(sysfs).items():
        files = _clock_files(f"{CPUS}/cpu{core}/cpufreq/scaling_")
        yield _param("CLOCK", name, files, files)
    for name, folder in sysfs.devfreq.items():
        yield _param("CLOCK", name, *(_clock_files(f"{one}/") for one in _by_kernel(sysfs, folder)))
    yield _param("CLOCK", "EMC", {"MAX_FREQ": sysfs.emc["cap"]}, {"MAX_FREQ": sysfs.emc["cap"]})
    for cap in sysfs.caps:
        section = _param("CLOCK", cap.param, {"MAX_FREQ": cap.path}, {"MAX_FREQ": cap.path})
        yield section.replace("< PARAM", "<PARAM")


def _by_kernel(sysfs: Sysfs, folder: str) -> tuple[str, str]:
    """The GPU's folder on the older and on the newer kernel. Only the running kernel's is sure to exist."""
    old_device = f"/sys/devices/{sysfs.gpu_name}"
    if sysfs.major == 32:
        return folder, f"{old_device}/devfreq/devfreq0"
    return f"{old_device}/devfreq/{sysfs.gpu_name}" if sysfs.module.soc == "tegra194" else folder, folder


def _clock_files(prefix: str) -> dict[str, str]:
    names = {"FREQ_TABLE": "available_frequencies", "MAX_FREQ": "max_freq", "MIN_FREQ": "min_freq"}
    return {arg: prefix + name for arg, name in names.items()}


def _param(kind: str, name: str, paths: dict[str, str], next_paths: dict[str, str] | None = None) -> str:
    rows = paths | {f"{arg}_KNEXT": path for arg, path in (next_paths or {}).items()}
    return f"< PARAM TYPE={kind} NAME={name} >\n" + "".join(f"{arg} {path}\n" for arg, path in rows.items())


def _cpu_params(sysfs: Sysfs) -> dict[str, int]:
    """Each CPU clock's name in the conf, and the first of its cores."""
    cpu = sysfs.module.cpu
    if cpu.cluster == cpu.cores:
        return {cpu.param: 0}
    return {f"{cpu.param}_{core // cpu.cluster}": core for core in range(0, cpu.cores, cpu.cluster)}


def _mode(sysfs: Sysfs, mode: Mode) -> str:
    module = sysfs.module
    rows = [f"< POWER_MODEL ID={mode.id} NAME={mode.name} >"]
    rows += [f"CPU_ONLINE CORE_{core} {int(core < mode.cores)}" for core in range(module.cpu.cores)]
    rows += [f"{kind}_POWER_GATING {kind}_PG_MASK {mask}" for kind, mask in mode.masks.items()]
    rows.append("GPU_POWER_CONTROL_ENABLE GPU_PWR_CNTL_EN on")
    for name, core in _cpu_params(sysfs).items():
        if core < mode.cores:
            rows += [f"{name} MIN_FREQ {mode.cpu_floor or module.cpu.floor}", f"{name} MAX_FREQ {mode.cpu}"]
    for name in sysfs.devfreq:
        rows += [
            f"{name} MIN_FREQ {module.gpu.floor}",
            f"{name} MAX_FREQ {mode.gpu if name == 'GPU' else -1}",
        ]
    rows.append("GPU_POWER_CONTROL_DISABLE GPU_PWR_CNTL_DIS auto")
    rows.append(f"EMC MAX_FREQ {0 if mode.emc == -1 and sysfs.major < 36 else mode.emc}")
    rows += [f"{cap.param} MAX_FREQ  {mode.accelerators.get(cap.key, -1)}" for cap in sysfs.caps]
    return "".join(f"{row}\n" for row in rows)
