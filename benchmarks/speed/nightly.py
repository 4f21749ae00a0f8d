"""Round trips, bytes and the controller's cost, for boards with a full declaration."""

import json
import shutil
import sys

from benchmarks.speed.access import reaching
from benchmarks.speed.measuring import JETPROV, measure, print_table, target
from benchmarks.speed.races import round_trips
from benchmarks.speed.tools import HERE, WORK

EXAMPLE = HERE.parents[1] / "inventory/lab"
# Something for every role of site.yml.
DECLARATION = {
    "jetson_l4t": "35.4.1",
    "jetson_kernel": "5.10.120-tegra",
    "jetson_packages": {"tensorrt": "8.5.2", "cuda": "11.4"},
    "jetson_power_mode": "MODE_30W",
    "jetson_clocks": True,
    "jetson_libraries": [{"name": "detector", "src": "build/libdetector.so"}],
    "jetson_compute_cache": {"src": "build/ComputeCache", "user": "nvidia"},
    "jetson_engines": [
        {"onnx": "/opt/models/resnet50.onnx", "remote_src": True, "dest": "/opt/resnet50.engine"}
    ],
}


def _declare(way):
    measure(sys.executable, shutil.copy(EXAMPLE / "make_payload.py", way.folder))
    (way.folder / "group_vars").mkdir()
    (way.folder / "group_vars/all.yml").write_text(json.dumps(DECLARATION))


def link(lab, settings):
    with reaching(lab, 1, work=WORK) as way:
        rows = [round_trips(way, "the 30 tasks", way.folder / "play.yml")]
    with reaching(lab, 1, delay=0) as way:
        _declare(way)
        rows.append(round_trips(way, "site.yml"))
        way.relays[0].carried.clear()
        _drift(way)
        size = sum(way.relays[0].carried) / 1000
    return [*rows, target("Bytes of one board's `drift`", "under 50 KB", f"{size:.1f} KB", size < 50)]


def _drift(way):
    cost = measure(JETPROV, "drift", way.inventory, "--json")
    statuses = [host["status"] for host in json.loads(cost.stdout)["hosts"].values()]
    assert statuses == ["ok"] * len(way.ports), statuses
    return cost


def fleet(lab, settings):
    with reaching(lab, len(lab.hosts)) as way:
        _declare(way)
        measure(JETPROV, "apply", way.inventory, "--no-canary")
    few, many, costs = settings.fleet // 10, settings.fleet, {}
    for count in (1, few, many):
        with reaching(lab, count) as way:
            _declare(way)
            # As on every night but the first, there is a last good state to compare with.
            measure(JETPROV, "drift", way.inventory, "--accept")
            costs[count] = _drift(way)
    rows = [
        [str(count), f"{cost.seconds:.1f} s", f"{cost.cpu_seconds:.2f} s", f"{cost.peak_megabytes:.0f} MB"]
        for count, cost in costs.items()
    ]
    print_table(["Boards in `drift`", "Time", "Controller CPU", "Peak memory"], rows)
    # Without the start-up, which would flatter the larger fleet.
    each = {count: (costs[count].cpu_seconds - costs[1].cpu_seconds) / (count - 1) for count in (few, many)}
    work, memory, cpu = (
        f"`drift` on {many} boards",
        costs[many].peak_megabytes,
        costs[many].cpu_seconds / many,
    )
    growth = each[many] / each[few]
    return [
        target(work, "under 300 MB", f"{memory:.0f} MB", memory < 300),
        target(work, "0.1 s of CPU a board", f"{cpu:.3f} s", cpu <= 0.1),
        target(
            work, f"each further board within 1.3 times that at {few}", f"{growth:.2f}", 0 < growth <= 1.3
        ),
    ]
