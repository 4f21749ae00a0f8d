"""The readings of a board on which no rule fires, and the ways to spoil them."""

from dataclasses import replace
from datetime import date

from inventory.lab.make_payload import make_container
from jetprov.cuda import fatbin
from jetprov.cuda.binaries import GpuCode
from jetprov.cuda.compute_cache import KNOWN_VERSION, Index
from jetprov.cuda.drivers import Driver
from jetprov.cuda.targets import Target
from jetprov.facts.containers import DockerCensus, RunningContainer
from jetprov.facts.gpu_discovery import Census, Engine, GpuService, ServiceCache, TensorrtView
from jetprov.facts.maintenance import Disk
from jetprov.facts.power import ModeState
from jetprov.jetson.apt import Source, Transaction
from jetprov.jetson.boot import BootEntry, Firmware
from jetprov.jetson.bsp import Bsp
from jetprov.jetson.clocks import Clock, Clocks
from jetprov.jetson.facts import JetsonFacts
from jetprov.jetson.nvpmodel import SavedMode
from jetprov.jetson.packages import Package
from jetprov.jetson.power_conf import parse_conf
from jetprov.jetson.thermal import Thermal
from jetprov.report.model import GateReport, TaskReport
from jetprov.rules._readings import Readings
from jetprov.rules.gpu.desktop_driver import desktop_packages
from jetprov.rules.gpu.torch_without_cuda import torches_without_cuda
from jetprov.rules.util import container_topics, gpu_topics, topics
from jetprov.tensorrt.plan_header import Header

STAMP = "Aug  1 202312:49:00"
VERSION = "35.4.1-20230801124926"
LIBRARY, ENGINE = "/opt/app/libdetect.so", "/opt/app/net.engine"
PACKAGES = {
    "nvidia-l4t-core": VERSION,
    "nvidia-l4t-cuda": VERSION,
    "nvidia-l4t-bootloader": VERSION,
    "nvidia-l4t-kernel": f"5.10.120-tegra-{VERSION}",
}
CONF = """
< POWER_MODEL ID=0 NAME=15W >
CPU_ONLINE CORE_0 1
CPU_ONLINE CORE_1 0
CPU_A78_0 MAX_FREQ 1420800
GPU MAX_FREQ 612000000
EMC MAX_FREQ 2133000000
< POWER_MODEL ID=1 NAME=FAST_CPU >
CPU_ONLINE CORE_0 1
CPU_ONLINE CORE_1 1
CPU_A78_0 MAX_FREQ -1
GPU MAX_FREQ 408000000
< POWER_MODEL ID=2 NAME=MAXN_SUPER >
CPU_ONLINE CORE_0 1
CPU_ONLINE CORE_1 1
CPU_A78_0 MAX_FREQ 1728000
GPU MAX_FREQ -1
EMC MAX_FREQ -1
< PM_CONFIG DEFAULT=0 >
"""


def code(**images):
    data = make_container("kernel", **images)
    return GpuCode(list(fatbin.walk(data, 0, len(data), False)))


def index_of(size):
    return Index(KNOWN_VERSION, {1: size}).to_bytes()


def timed(value, higher_is_better=False):
    details = {"figures": {"x": value}, "speed": {"figure": "x", "higher_is_better": higher_is_better}}
    return {topics.gates: [GateReport(name="speed", type="latency", status="passed", details=details)]}


def locked(hertz):
    return Clock(hertz, hertz, True)


JETSON = JetsonFacts(
    *("AGX Orin", "p3701-0000", "Jetson AGX Orin", "tegra234", 87, 2, "35.4.1", "5.1.2", "5.10.120-tegra"),
    *("11.4", "8.6.0", "8.5.2", None, "MAXN_SUPER", True),
)
BSP = Bsp(
    {name: Package(name, version, held=True) for name, version in PACKAGES.items()},
    "5.10.120-tegra",
    kernel_built=date(2023, 8, 1),
    release_file="# R35 (release), REVISION: 4.1, GCID: 1, BOARD: t186ref, EABI: aarch64, DATE: x\n",
    board_name="jetson-agx-orin-devkit",
    entry=BootEntry("primary", "/boot/Image"),
    boot_files={"/boot/Image": "a" * 32},
    packaged_files={"/boot/Image": "a" * 32},
    sources=[Source("https://example.com/jetson/t234", "r35.4")],
)
CACHE = ServiceCache("/home/app/.nv/ComputeCache", index=index_of(1000), makers={(STAMP, 87): 1})
SERVICE = GpuService("app.service", "app", {"HOME": "/home/app"}, ["/usr/lib/libcuda.so.1", LIBRARY], CACHE)
CENSUS = Census({ENGINE: Engine(Header((8, 5, 2, 2), 900), 900)}, {LIBRARY: code(cubins=[87])}, [SERVICE])
CLOCKS = Clocks({"cpu0": locked(1728000)}, {"GPU": locked(1020000000)}, locked(3199000000))
HEALTHY = {
    **topics.of_facts(JETSON),
    topics.bsp: BSP,
    topics.firmware: Firmware("35.4.1", 1, "B", "B"),
    topics.broken_packages: [],
    desktop_packages: [],
    torches_without_cuda: [],
    topics.boot_problems: [],
    topics.software: topics.Software({"snapd": "2.71"}),
    topics.docker_runtimes: ["nvidia", "runc"],
    container_topics.docker: DockerCensus(),
    topics.service_problems: [],
    topics.upgrade: Transaction({"curl": "2"}, [], {"curl": "1"}),
    topics.reboot_request: None,
    topics.mode: ModeState(SavedMode(2, "MAXN_SUPER"), []),
    topics.power_conf: parse_conf(CONF),
    topics.clocks: CLOCKS,
    topics.clock_lockers: ["/etc/rc.local"],
    topics.thermal: Thermal({"cpu": 89.9}, [], {"oc1": 0, "oc2": 0, "oc3": 4000}),
    topics.disks: [Disk("/", 60000, 1024), Disk("/boot", 500, 60)],
    topics.seconds_ahead: -60.0,
    topics.host_keys: ["SHA256:own"],
    topics.boot_id: "own",
    topics.declared: {},
    topics.tasks: [TaskReport(name="Set it", module="copy")],
    **timed(9),
    topics.noted: [],
    topics.lapsed_waivers: [],
    gpu_topics.census: CENSUS,
    gpu_topics.services: [SERVICE],
    gpu_topics.target: Target(87, (11, 4)),
    gpu_topics.drivers: {("app", ()): Driver(sm=87, cuda=(11, 4), stamp=STAMP, sha256="0")},
    gpu_topics.tensorrt_view: TensorrtView(dla_cores=2),
    gpu_topics.dla_nodes: ["/dev/nvhost-ctrl-nvdla0", "/dev/nvhost-ctrl-nvdla1"],
}


def board(*changes):
    return Readings({topic: value for part in (HEALTHY, *changes) for topic, value in part.items()})


def jetson(**fields):
    return topics.of_facts(replace(JETSON, **fields))


def bsp(**fields):
    return {topics.bsp: replace(BSP, **fields)}


def packages(*names, **fields):
    changed = {
        name: replace(BSP.installed[name], **fields) for name in (f"nvidia-l4t-{end}" for end in names)
    }
    return bsp(installed={**BSP.installed, **changed})


def census(**fields):
    return {gpu_topics.census: replace(CENSUS, **fields)}


def library(**images):
    return census(code={LIBRARY: code(**images)})


def engine(header, size=900):
    return census(engines={ENGINE: Engine(header, size)})


def service(**fields):
    return {gpu_topics.services: [replace(SERVICE, **fields)]}


def cache(**fields):
    return service(cache=replace(CACHE, **fields))


def container(**fields):
    running = RunningContainer(name="app", image="app:1", **fields)
    return {container_topics.docker: DockerCensus(containers=[running])}


def unmountable(path):
    return {container_topics.docker: DockerCensus(absent=[path])}
