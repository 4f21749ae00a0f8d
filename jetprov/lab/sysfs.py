"""Lay out a module's sysfs as its release does, and describe it for the programs on the board."""

from dataclasses import dataclass

from jetprov.lab.onboard.drivers import CPUS
from jetprov.lab.onboard.state import FAN_PROFILES, Accelerator, Domain, Emc, Hardware
from jetprov.lab.profiles import Module

_DEBUG = "/sys/kernel/debug"
_DLA_ADDRESSES = ("15880000", "158c0000")
_THOR_GPU = "/sys/devices/platform/bus@0/d0b0000000.pcie/pci0000:00/0000:00:00.0/0000:01:00.0"
_THOR_VIDEO_STEPS = [314000000, 1611000000, 1692000000]


@dataclass(frozen=True)
class Cap:
    """A clock cap as the nvpmodel conf names it, and the key of its value in a module's data."""

    param: str
    key: str
    path: str


class Sysfs:
    """The files at power-on, before nvpmodel has run."""

    def __init__(self, module: Module, major: int) -> None:
        self.module = module
        self.major = major
        self.files: dict[str, str] = {}
        self.links: dict[str, str] = {}
        self.caps: list[Cap] = []
        self.lock_switches: dict[str, str] = {}
        self.devfreq: dict[str, str] = {}
        self.gpu_device = "/sys/devices/platform/gpu.0" if major >= 36 else "/sys/devices/gpu.0"
        self._add_device_tree()
        self._add_thermal_zones()
        self.cpu_clocks = self._add_cpus()
        self.gpu_clocks = self._add_thor_gpu() if module.soc == "tegra264" else self._add_gpu()
        self.emc = self._add_emc()
        self.dla_devices = self._add_dla()
        self.accelerators = self._add_accelerator_clocks()
        self.fan_pwm = self._add_fan()

    def hardware(self) -> Hardware:
        module = self.module
        return Hardware(
            soc=module.soc,
            model=module.model,
            memory_mib=module.memory_mib,
            cores=module.cpu.cores,
            idle_states=module.cpu.idle_states,
            cpu_clocks=self.cpu_clocks,
            gpu_clocks=self.gpu_clocks,
            gpu_name=module.gpu.name,
            sm=module.gpu.sm,
            tpcs=module.gpu.tpcs,
            gpu_slowness=module.gpu.slowness,
            profile_switch_ms=module.gpu.profile_switch_ms,
            mask_reads_as={str(written): str(read) for written, read in module.gpu.mask_reads_as.items()},
            emc=self.emc,
            accelerators=self.accelerators,
            dla_devices=self.dla_devices,
            dla_counter_wraps=self.major == 32,
            lock_switches=self.lock_switches,
            fan_pwm=self.fan_pwm,
            files=self.files,
            links=self.links,
            root_only=[_DEBUG, *([self.emc["cap"]] if self.major == 32 else [])],
        )

    def _add(self, folder: str, **values: object) -> None:
        self.files |= {f"{folder}/{name}": f"{value}\n" for name, value in values.items()}

    def _add_device_tree(self) -> None:
        base = "/sys/firmware/devicetree/base"
        self.files[f"{base}/model"] = f"{self.module.model}\0"
        self.files[f"{base}/compatible"] = "".join(f"{entry}\0" for entry in self.module.compatible)

    def _add_thermal_zones(self) -> None:
        names = (
            ("cpu-thermal", "gpu-thermal", "tj-thermal") if self.major >= 36 else ("CPU-therm", "GPU-therm")
        )
        for index, name in enumerate(names):
            zone = f"/sys/devices/virtual/thermal/thermal_zone{index}"
            self._add(zone, type=name, temp=45500, trip_point_0_type="passive", trip_point_0_temp=95500)
            self.links[f"/sys/class/thermal/thermal_zone{index}"] = zone
        for index, (name, level) in enumerate({"cpufreq-cpu0": 0, "pwm-fan": 1}.items()):
            device = f"/sys/devices/virtual/thermal/cooling_device{index}"
            self._add(device, type=name, cur_state=level)
            self.links[f"/sys/class/thermal/cooling_device{index}"] = device
        if self.module.soc in ("tegra234", "tegra264"):
            hwmon = "/sys/devices/platform/soctherm-oc-event/hwmon/hwmon1"
            self._add(hwmon, name="soctherm_oc", oc1_event_cnt=0, oc2_event_cnt=0, oc3_event_cnt=0)
            self.links["/sys/class/hwmon/hwmon1"] = hwmon

    def _add_cpus(self) -> list[Domain]:
        cpu = self.module.cpu
        everyone = f"0-{cpu.cores - 1}"
        self._add(CPUS, online=everyone, offline="", present=everyone, possible=everyone)
        for core in range(cpu.cores):
            self._add(f"{CPUS}/cpu{core}", online=1)
            self.links[f"{CPUS}/cpu{core}/cpufreq"] = f"{CPUS}/cpufreq/policy{core - core % cpu.cluster}"
            for index, name in enumerate(cpu.idle_states):
                self._add(f"{CPUS}/cpu{core}/cpuidle/state{index}", name=name, disable=0)
        clocks = []
        for first in range(0, cpu.cores, cpu.cluster):
            policy = f"{CPUS}/cpufreq/policy{first}"
            self._add(
                policy,
                scaling_available_frequencies="".join(f"{step} " for step in cpu.steps),
                scaling_governor="schedutil",
                cpuinfo_min_freq=cpu.lowest,
                cpuinfo_max_freq=cpu.highest,
                related_cpus=" ".join(map(str, range(first, first + cpu.cluster))),
            )
            clocks.append(self._add_domain(f"{policy}/scaling_", cpu.steps, max(cpu.floor, cpu.lowest)))
        return clocks

    def _add_domain(self, prefix: str, steps: list[int], floor: int) -> Domain:
        low, high, current = (f"{prefix}{which}_freq" for which in ("min", "max", "cur"))
        self.files |= {low: f"{floor}\n", high: f"{steps[-1]}\n", current: f"{floor}\n"}
        return Domain(floor=low, ceiling=high, current=current, steps=steps)

    def _add_devfreq(self, device: str, name: str, steps: list[int]) -> Domain:
        folder = f"{device}/devfreq/{name}"
        self._add(folder, available_frequencies=" ".join(map(str, steps)), governor="nvhost_podgov")
        self.links |= {f"/sys/class/devfreq/{name}": folder, f"{folder}/device": device}
        clock = self._add_domain(f"{folder}/", steps, steps[0])
        by_class = f"/sys/class/devfreq/{name}"
        return clock | {"floor": f"{by_class}/min_freq", "ceiling": f"{by_class}/max_freq"}

    @property
    def gpu_name(self) -> str:
        orin = "17000000.gpu" if self.major >= 36 else "17000000.ga10b"
        return {"tegra210": "57000000.gpu", "tegra194": "17000000.gv11b"}.get(self.module.soc, orin)

    def _add_gpu(self) -> dict[str, Domain]:
        name = self.gpu_name
        device = f"/sys/devices/{name}" if self.major == 32 else f"/sys/devices/platform/{name}"
        masks = {f"{kind.lower()}_pg_mask": 0 for mode in self.module.modes for kind in mode.masks}
        self._add(device, railgate_enable=1, load=0, **masks)
        self._add(f"{device}/power", control="auto")
        self.links[self.gpu_device] = device
        self.lock_switches[f"/sys/class/devfreq/{name}/device/railgate_enable"] = "0"
        self.devfreq["GPU"] = f"{device}/devfreq/{name}"
        if self.major > 32:
            self.links[f"{device}/devfreq_dev"] = self.devfreq["GPU"]
            self.devfreq["GPU"] = f"{device}/devfreq_dev"
        return {"GPU": self._add_devfreq(device, name, self.module.gpu.steps)}

    def _add_thor_gpu(self) -> dict[str, Domain]:
        self.gpu_device = _THOR_GPU
        self._add(f"{_THOR_GPU}/power", control="auto")
        self.devfreq = {"GPU": "/sys/class/devfreq/gpu-gpc-0", "VIDEO": "/sys/class/devfreq/gpu-nvd-0"}
        tables = {"gpu-gpc-0": self.module.gpu.steps, "gpu-nvd-0": _THOR_VIDEO_STEPS}
        return {name: self._add_devfreq(_THOR_GPU, name, steps) for name, steps in tables.items()}

    def _add_emc(self) -> Emc:
        steps = self.module.emc_steps
        if self.module.soc == "tegra210":
            rate, lock = (f"{_DEBUG}/clk/override.emc/clk_{name}" for name in ("rate", "state"))
            floor, top = (f"{_DEBUG}/tegra_bwmgr/emc_{name}_rate" for name in ("min", "max"))
        else:
            names = ("rate", "mrq_rate_locked", "min_rate", "max_rate")
            rate, lock, floor, top = (f"{_DEBUG}/bpmp/debug/clk/emc/{name}" for name in names)
        self.files |= {rate: f"{steps[-1]}\n", lock: "0\n", floor: f"{steps[0]}\n", top: f"{steps[-1]}\n"}
        if self.major >= 39:
            manager = self._add_devfreq("/sys/devices/platform/bwmgr", "bwmgr", steps)
            floor, cap = manager["floor"], manager["ceiling"]
            return Emc(cap=cap, rate=rate, floor=floor, lock=lock, steps=steps)
        if self.major >= 36:
            cap = "/sys/kernel/nvpmodel_clk_cap/emc"
            self._add(f"{_DEBUG}/bpmp/debug/bwmgr", bwmgr_halt=0)
            self.lock_switches[f"{_DEBUG}/bpmp/debug/bwmgr/bwmgr_halt"] = "1"
        else:
            cap = "/sys/kernel/nvpmodel_emc_cap/emc_iso_cap"
        self.files[cap] = f"{steps[-1] if self.major >= 36 else 0}\n"
        return Emc(cap=cap, rate=rate, floor=floor, lock=lock, steps=steps)

    @property
    def _host1x(self) -> str:
        address = {"tegra194": "13e10000", "tegra264": "8181200000"}.get(self.module.soc, "13e00000")
        return f"/sys/devices/platform{'/bus@0' if self.major >= 36 else ''}/{address}.host1x"

    def _add_dla(self) -> list[str]:
        devices = []
        for core, address in enumerate(_DLA_ADDRESSES[: self.module.dla_cores]):
            name = f"{address}.nvdla{core}"
            devices.append(f"{self._host1x}/{name}")
            self._add(
                f"{devices[-1]}/power",
                control="auto",
                runtime_status="suspended",
                runtime_active_time=0,
                autosuspend_delay_ms=500,
            )
            self.links[f"/sys/bus/platform/devices/{name}"] = devices[-1]
        return devices

    def _add_accelerator_clocks(self) -> list[Accelerator]:
        pva = f"{self._host1x}/{'818c000000' if self.module.soc == 'tegra264' else '16000000'}.pva0"
        units = {"DLA": self.dla_devices, "PVA": [pva], "CVNAS": [""]}
        clocks = []
        for kind, devices in units.items():
            keys = [key for key in self.module.accelerators if key.startswith(kind)]
            for index, device in enumerate(devices):
                clocks += [self._add_accelerator_clock(key, index, device) for key in keys]
        return clocks

    def _add_accelerator_clock(self, key: str, index: int, device: str) -> Accelerator:
        numbered = key.replace("_", f"{index}_")
        if self.module.soc == "tegra194":
            # On Xavier one cap covers both units of a kind.
            name = key.lower().replace("dla_core", "dla")
            cap = Cap(key, key, f"/sys/kernel/nvpmodel_emc_cap/nafll_{name}")
        else:
            cap = Cap(numbered, key, f"{device}/clk_cap/{numbered.lower().replace('_axi', '_cpu_axi')}")
        if cap not in self.caps:
            self.caps.append(cap)
        highest = self.module.accelerators[key]
        debug = f"{_DEBUG}/clk/{numbered.lower()}"
        self.files[cap.path] = f"{highest}\n"
        self._add(debug, clk_min_rate=0, clk_max_rate=highest, clk_rate=highest)
        return Accelerator(label=numbered.replace("VPS", "VPS0"), cap=cap.path, debug=debug, highest=highest)

    def _add_fan(self) -> str:
        if self.major == 32:
            self._add("/sys/devices/pwm-fan", target_pwm=0, temp_control=1)
            self.files |= dict.fromkeys(FAN_PROFILES, "quiet\n")
            return "/sys/devices/pwm-fan/target_pwm"
        hwmon = "/sys/devices/platform/pwm-fan/hwmon/hwmon0"
        self._add(hwmon, name="pwmfan", pwm1=60)
        self.links["/sys/class/hwmon/hwmon0"] = hwmon
        return f"{hwmon}/pwm1"
