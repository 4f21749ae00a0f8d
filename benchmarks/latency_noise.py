"""False alarms and misses of `max_regression: 10%`, on a lab board whose runs vary by 3%.

Usage, as root: python benchmarks/latency_noise.py [TRIALS]

Each trial is a gate of its own, with a baseline of its own. Its shapes differ, so that no two share a run.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from jetprov.lab.fleet import Lab

GATE = {"type": "latency", "engine": "/opt/models/resnet50-gpu.engine", "max_regression": "10%"}
# The lab draws its noise once a run, so short runs are as noisy as long ones.
BRIEF = {"duration": 0, "iterations": 3, "warm_up_ms": 0}


def measure(lab: Lab, title: str, slowdown: float) -> None:
    settings = json.dumps({"noise": 0.03, "slowdown": slowdown})
    for host in lab.hosts:
        lab.sh(host, f"echo '{settings}' > /etc/lab-latency.json")
    command = [
        str(Path(sys.executable).with_name("jetprov")),
        "apply",
        str(lab.inventory),
        "--gates",
        "--json",
    ]
    hosts = json.loads(subprocess.run(command, capture_output=True).stdout)["hosts"]
    gates = [gate for host in hosts.values() for gate in host["gates"]]
    passed, failed = (sum(gate["status"] == status for gate in gates) for status in ("passed", "failed"))
    runs = mean(len(gate["details"]["runs"]) for gate in gates)
    print(f"{title}: {passed} passed, {failed} failed of {len(gates)}; {runs:.1f} runs each", flush=True)


def main(trials: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab.up(Path(folder), ["agx-orin-35.4.1"], detach=False)
        try:
            gates = [{"name": f"trial-{n}", "shapes": f"trial{n}:1", **GATE, **BRIEF} for n in range(trials)]
            Path(folder, "group_vars").mkdir()
            Path(folder, "group_vars/all.yml").write_text(json.dumps({"jetson_gates": gates}))
            measure(lab, "baselines", 1)
            measure(lab, "unchanged", 1)
            measure(lab, "20% slower", 1.2)
        finally:
            lab.down()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
