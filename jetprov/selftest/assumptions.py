"""What jetprov takes for granted about a Jetson, each put to the board through the product's own parsers."""

import re

from jetprov.cuda.targets import dotted, driver_of_l4t
from jetprov.facts.bootability import BootabilitySurvey
from jetprov.facts.bsp import BspSurvey
from jetprov.facts.bsp_move import RootSlotSurvey
from jetprov.facts.dla import ActivitySurvey
from jetprov.facts.gpu_discovery import TensorrtViewSurvey
from jetprov.facts.gpu_driver import ask_driver
from jetprov.facts.measurement_conditions import ThermalSurvey
from jetprov.facts.packages import DpkgSurvey
from jetprov.facts.power import PowerSurvey
from jetprov.facts.systemd import UnitSurvey
from jetprov.facts.tensorrt import TensorrtSurvey
from jetprov.jetson import apt, firmware_packages, pins, power_conf, tegrastats
from jetprov.jetson.clocks import PROGRAM as JETSON_CLOCKS
from jetprov.jetson.clocks import parse_show
from jetprov.jetson.nvpmodel import USUAL_CONF
from jetprov.jetson.packages import BOOTLOADER, STOCK_KERNEL
from jetprov.modules.jetson.power._custom_conf import VARIANTS, variant_of
from jetprov.modules.jetson.power._fan_profile import observe_daemon
from jetprov.modules.util.apt_runner import simulation
from jetprov.remote.reads import NOT_FOUND, Glob, Query, ReadText, Resolve
from jetprov.selftest.contract import Assumption, NotApplicable, Subject, adding_to, expect, expect_none
from jetprov.tensorrt import commands, nsys, releases

_PROGRAMS = (
    "apt-mark awk df dpkg-deb find flock gzip ldconfig md5sum mktemp mount nice od sha256sum stdbuf "
    "systemctl timeout unshare"
)
_MISSING_PROGRAMS = 'PATH=$PATH:/sbin; for name; do command -v "$name" >/dev/null || echo "$name"; done'
_ONE_SAMPLE = f"stdbuf -oL {tegrastats.PROGRAM} --interval 100 2>&1 | head -n 1"
# Without its "v", the version would be scrubbed as an address.
_BINDINGS = "import tensorrt; print('v' + tensorrt.__version__, *dir(tensorrt), *dir(tensorrt.Runtime))"
_FIRMWARE_WRITERS = r"""cd /var/lib/dpkg/info &&
grep -lsE '^[^#]*(nv_update_engine|l4t_payload_updater|UpdateCapsule)' nvidia-l4t-*.postinst |
sed 's/[.]postinst$//'"""
_VARIANT_WORDS = r"sed -n 's/.*plat_variants=(\(.*\)).*/\1/p' /etc/systemd/nvpower.sh"
_DLA_POWER = "cat /sys/bus/platform/devices/*.nvdla[0-9]/power/autosuspend_delay_ms"

ASSUMPTIONS: dict[str, Assumption] = {}
_assumption = adding_to(ASSUMPTIONS)


@_assumption
def facts(board: Subject) -> str:
    """The release file, the version files and dpkg's listing are in the formats that jetprov reads."""
    expect_none((one.message for one in board.facts.findings if one.severity == "error"), "unreadable")
    return f"CUDA {board.jetson.cuda or 'absent'}, TensorRT {board.jetson.tensorrt or 'absent'}"


@_assumption
def module(board: Subject) -> str:
    """The device tree names a module and a SoC that are in the catalogue."""
    jetson = board.jetson
    expect(jetson.module and jetson.sm, f"unknown: part {jetson.part_number} on {jetson.soc}")
    return f"{jetson.module} ({jetson.part_number})"


@_assumption
def release(board: Subject) -> str:
    """The L4T release can be read, and its JetPack is known."""
    expect(board.jetson.jetpack, f"no JetPack is known for L4T {board.jetson.l4t}")
    return f"L4T {board.jetson.l4t}, JetPack {board.jetson.jetpack}"


@_assumption
def programs(board: Subject) -> str:
    """The ordinary programs that jetprov's scripts call are installed."""
    query = Query(["sh", "-c", _MISSING_PROGRAMS, "sh", *_PROGRAMS.split()])
    expect_none(board.reader.get(query).answer("sh").split(), "missing")
    return _PROGRAMS


@_assumption
def boot(board: Subject) -> str:
    """extlinux.conf, the kernel's build date, nvbootctrl and NVIDIA's apt source can be read."""
    board.require_root()
    bsp = BspSurvey(board.reader).bsp()
    expect_none(bsp.unreadable, "unreadable")
    expect(bsp.entry, "extlinux.conf selects no kernel")
    return f"kernel {bsp.running_kernel}, built {bsp.kernel_built}"


@_assumption
def boot_confirmation(board: Subject) -> str:
    """An enabled unit that jetprov knows of confirms each boot to the firmware."""
    if board.jetson.soc == "tegra210":
        raise NotApplicable("this module's firmware counts no boots")
    expect(BootabilitySurvey(board.reader).bootability().confirms_boots, "no such unit was found")
    return "one is enabled"


@_assumption
def root_slots(board: Subject) -> str:
    """nvbootctrl tells whether the board has root file system A/B."""
    board.require_root()
    return "on" if RootSlotSurvey(board.reader, board.jetson.l4t).follows_firmware() else "off"


@_assumption
def device_tree(board: Subject) -> str:
    """A stock tree in `/boot/dtb` is the same file as the one that a package has in `/boot`."""
    bsp = BspSurvey(board.reader).bsp()
    tree = bsp.entry.device_tree if bsp.entry else None
    if not tree or not tree.startswith("/boot/dtb/"):
        raise NotApplicable("the boot entry names no tree in that folder")
    same = bsp.shipped(tree) == bsp.boot_files.get(tree)
    expect(same, f"unless {tree} really is a vendor's or your own, jetprov misjudges it")
    return tree


@_assumption
def firmware_writers(board: Subject) -> str:
    """No package script writes the boot firmware but those that a downgrade leaves, and the kernel's."""
    found = board.reader.get(Query(["sh", "-c", _FIRMWARE_WRITERS])).answer("grep").split()
    others = set(found) - firmware_packages.writers(board.jetson.l4t) - {STOCK_KERNEL}
    expect_none(sorted(others), "these name a firmware updater too")
    return ", ".join(found) or "none names an updater"


@_assumption
def firmware_ties(board: Subject) -> str:
    """No exact version ties the packages of the boot firmware to core, the kernel or the CUDA driver."""
    bsp = BspSurvey(board.reader).bsp()
    expect(bsp.ties, f"dpkg lists no exact dependency at all. {'; '.join(bsp.unreadable)}")
    tied = firmware_packages.tied_to(firmware_packages.writers(bsp.release) & bsp.installed.keys(), bsp.ties)
    expect_none(sorted(tied & set(pins.ESSENTIAL) - {BOOTLOADER}), "so no downgrade is possible")
    return ", ".join(sorted(tied))


@_assumption
def packages(board: Subject) -> str:
    """dpkg's states and apt's simulation of an upgrade can be read."""
    dpkg, upgrade = DpkgSurvey(board.reader), board.reader.ask(simulation(["dist-upgrade"]))
    planned = apt.parse_simulation(upgrade.value.answer("apt-get --simulate"))
    return f"{len(dpkg.held())} held, {len(dpkg.broken())} broken, {len(planned.install)} to upgrade"


@_assumption
def power_modes(board: Subject) -> str:
    """nvpmodel's conf can be read, and has the mode that nvpmodel reports."""
    state = PowerSurvey(board.reader).mode()
    saved, path = state.saved, state.conf_path
    conf = power_conf.parse_conf(board.reader.get(ReadText(path)) or "")
    if saved:
        expect(conf.find(saved.name).id == saved.id, f"{path} gives {saved.name} another id than {saved.id}")
    return ", ".join(mode.name for mode in conf.modes.values())


@_assumption
def power_mode_is_live(board: Subject) -> str:
    """The cores and ceilings in `nvpmodel -q --verbose` agree with the saved mode, within a clock step."""
    board.require_root()
    state = PowerSurvey(board.reader).mode()
    expect_none(state.doubts, "unless the board really is out of its mode, jetprov misjudges this")
    expect(state.saved and state.saved.caps, "nvpmodel -q --verbose shows no ceilings")
    return str(state.live_name)


@_assumption
def power_service(board: Subject) -> str:
    """nvpmodel.service sets the mode at boot. The unit that locks the clocks is ordered after it."""
    unit = UnitSurvey(board.reader, "nvpmodel.service").unit()
    expect(unit.exists, "there is no nvpmodel.service")
    return f"{unit.file_state}, {unit.active_state}"


@_assumption
def power_conf_link(board: Subject) -> str:
    """jetprov knows the words that nvpower.sh demands in the name of this board's conf."""
    said, conf = board.reader.ask(Query(["sh", "-c", _VARIANT_WORDS])), board.reader.ask(Resolve(USUAL_CONF))
    variant = variant_of(board.reader.get(ReadText("/sys/firmware/devicetree/base/compatible")) or "")
    if not said.value.ok or conf.value == USUAL_CONF:
        raise NotApplicable("there is no nvpower.sh, or the conf is no link")
    expect_none(sorted(set(re.findall(r"\w+", said.value.stdout)) - set(VARIANTS)), "unknown words")
    if said.value.stdout:
        named = next((word for word in VARIANTS if word in conf.value), "")
        expect(named == variant, f"the board has booted with {conf.value}, and jetprov expects '{variant}'")
    return variant or "none"


@_assumption
def clocks(board: Subject) -> str:
    """sysfs gives the clocks of the cores, the GPU and the memory, and `jetson_clocks --show` agrees."""
    board.require_root()
    shown = PowerSurvey(board.reader).clocks()
    expect(shown.gpus, "no GPU is in /sys/class/devfreq")
    # On r32 it would set the fan's profile.
    if not (board.jetson.l4t or "").startswith("32."):
        own = parse_show(board.reader.get(Query([JETSON_CLOCKS, "--show"], timeout=30)).output)
        same = (own.free, list(own.cpus), list(own.gpus)) == (shown.free, list(shown.cpus), list(shown.gpus))
        expect(same, f"jetson_clocks shows {own}, and sysfs {shown}")
    return f"{len(shown.cpus)} cores, {'locked' if shown.locked else 'not locked'}"


@_assumption
def fan(board: Subject) -> str:
    """nvfancontrol's conf lists its profiles, and `nvfancontrol -q` names the one in use."""
    board.require_root()
    daemon = observe_daemon(board.reader)
    if daemon is None:
        raise NotApplicable("there is no nvfancontrol.conf")
    expect_none(set(daemon.in_use or ()) - set(daemon.conf.profiles), "in use, but not in the conf")
    return ", ".join(daemon.conf.profiles)


@_assumption
def thermal(board: Subject) -> str:
    """sysfs gives temperatures in millidegrees."""
    degrees = ThermalSurvey(board.reader).thermal().temperatures
    expect(degrees, "no thermal zone has a temperature")
    expect_none((f"{name} {value}" for name, value in degrees.items() if not -60 < value < 150), "unlikely")
    return ", ".join(degrees)


@_assumption
def tegrastats_line(board: Subject) -> str:
    """tegrastats prints a line that jetprov reads, and ends when its output is closed."""
    line = board.reader.get(Query(["sh", "-c", _ONE_SAMPLE], timeout=20)).answer("tegrastats")
    return f"{tegrastats.parse_tegrastats(line)[0].ram_free_mib} MiB free"


@_assumption
def dla(board: Subject) -> str:
    """Each DLA core of the catalogue has a device node and a counter of its active time."""
    nodes, activity = board.reader.ask(Glob("/dev/nvhost-ctrl-nvdla[0-9]")), ActivitySurvey(board.reader)
    cores = {"the catalogue": board.jetson.dla_cores, "/dev": len(nodes.value)}
    cores["sysfs"] = len(activity.active_ms())
    counts = ", ".join(f"{count} in {where}" for where, count in cores.items())
    expect(len(set(cores.values())) == 1, f"the counts of cores differ: {counts}")
    if not board.jetson.dla_cores:
        raise NotApplicable("this module has no DLA")
    return counts


@_assumption
def dla_idle_time(board: Subject) -> str:
    """A DLA core stays powered for at most half a second after its last work."""
    if not board.jetson.dla_cores:
        raise NotApplicable("this module has no DLA")
    delays = board.reader.get(Query(["sh", "-c", _DLA_POWER])).answer("cat").split()
    expect_none((one for one in delays if not one.isdecimal() or int(one) > 500), "milliseconds")
    return f"{', '.join(delays)} ms"


@_assumption
def trtexec(board: Subject) -> str:
    """trtexec's help lists every flag that jetprov gives to this version."""
    survey = TensorrtSurvey(board.reader)
    program, version = survey.trtexec(), survey.release()
    if not program or not version:
        raise NotApplicable("trtexec is not installed")
    offered = set(re.findall(r"--\w+", board.reader.get(Query([program, "--help"])).output))
    shape, core = "x:1", 0 if board.jetson.dla_cores else None
    settings = commands.BuildSettings("int8", core, True, shape, shape, shape, workspace_mib=1, plugins=["x"])
    run = commands.inference(commands.Subject("x", core, shape), commands.Pace(contexts=2), version)
    used = {flag.partition("=")[0] for flag in (*run, *commands.build_flags(settings, version))}
    expect_none(sorted(used - offered), "not in its help")
    return f"{len(used)} flags of TensorRT {releases.dotted(version)}"


@_assumption
def tensorrt_bindings(board: Subject) -> str:
    """TensorRT's Python bindings load, are of the packaged version, and can load an engine."""
    outcome = board.reader.get(Query(["python3", "-B", "-c", _BINDINGS], cwd="/"))
    if outcome.code == NOT_FOUND or "No module named 'tensorrt'" in outcome.stderr:
        raise NotApplicable("they are not installed")
    version, _, names = outcome.answer("importing tensorrt").strip().rpartition("\n")[2].partition(" ")
    packaged = board.jetson.tensorrt or ""
    expect(version.startswith(f"v{packaged}"), f"they are {version}, and the package is {packaged}")
    needed = {"Logger", "init_libnvinfer_plugins", "deserialize_cuda_engine"}
    expect_none(sorted(needed - set(names.split())), "missing")
    return version


@_assumption
def tensorrt_dla(board: Subject) -> str:
    """TensorRT's bindings tell how many DLA cores they see, with no engine loaded."""
    view = TensorrtViewSurvey(board.reader, with_dla=True).view() if board.jetson.dla_cores else None
    if not view or view.dla_cores is None:
        raise NotApplicable("there is no DLA, or no bindings that can tell")
    return f"{view.dla_cores} of {board.jetson.dla_cores}"


@_assumption
def cuda_driver(board: Subject) -> str:
    """The driver has the catalogue's GPU and CUDA version, and the known ComputeCache format."""
    driver, expected = ask_driver(board.reader), driver_of_l4t(board.jetson.l4t)
    expect(driver.sm == board.jetson.sm, f"the driver says sm_{driver.sm}, the catalogue {board.jetson.sm}")
    expect(driver.cuda == expected, f"the driver is CUDA {dotted(driver.cuda)}, the catalogue's {expected}")
    expect(driver.stamp, "the format of its ComputeCache entries is not recognised")
    return str(driver)


@_assumption
def nsight_systems(board: Subject) -> str:
    """`nsys profile --help` offers a trace of the DLA."""
    found = [path for pattern in nsys.PATTERNS for path in board.reader.get(Glob(pattern))]
    if not found or not board.jetson.dla_cores:
        raise NotApplicable("there is no nsys, or no DLA")
    offered = board.reader.get(Query([nsys.newest(found), "profile", "--help"])).output
    return " ".join(nsys.trace_flags(offered))
