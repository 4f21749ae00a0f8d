"""How each tool is installed, and how it runs the 30 tasks."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.access import USER
from benchmarks.speed.measuring import JETPROV, measure, progress

HERE = Path(__file__).parent
WORK = HERE / "work"
# The newest ansible-core that supports both a controller on Python 3.11 and a board on 3.8.
ANSIBLE = "ansible-core==2.19.15"
PEERS = {"ansible": [ANSIBLE], "mitogen": [ANSIBLE, "mitogen==0.3.54"], "pyinfra": ["pyinfra==3.10.0"]}


def installed(peer):
    """The peer's own environment."""
    folder = Path.home() / ".cache/jetprov/peers" / "+".join(PEERS[peer]).replace("==", "-")
    if not (folder / "complete").exists():
        progress(f"installing {' '.join(PEERS[peer])} in {folder}")
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        measure(folder / "bin/pip", "install", *PEERS[peer])
        (folder / "complete").touch()
    return folder


def jetprov(way, converged):
    # The peers change all boards at once, too.
    cost = measure(JETPROV, "apply", way.inventory, way.folder / "play.yml", "--no-canary", "--json")
    for host in json.loads(cost.stdout)["hosts"].values():
        statuses = [task["status"] for task in host["tasks"]]
        assert statuses == ["ok" if converged else "changed"] * 20 + ["ok"] * 10, statuses
    return cost


def floor(way, converged):
    return measure(sys.executable, HERE / "floor.py", USER, way.key, *way.ports.values(), stdin=way.password)


def pyinfra(way, converged):
    shared = {
        "ssh_hostname": "127.0.0.1",
        "ssh_user": USER,
        "ssh_key": str(way.key),
        "ssh_known_hosts_file": str(way.known_hosts),
        "_sudo": True,
        "_sudo_password": way.password,
    }
    hosts = [(name, {"ssh_port": port, **shared}) for name, port in way.ports.items()]
    (way.folder / "inventory.py").write_text(f"boards = {hosts!r}\n")
    command = [
        installed("pyinfra") / "bin/pyinfra",
        "--yes",
        "--parallel",
        len(hosts),
        "inventory.py",
        "deploy.py",
    ]
    return measure(*command, cwd=way.folder)


def ansible(way, converged, peer="ansible", **settings):
    with tempfile.TemporaryDirectory() as sockets:
        settings |= {
            "ANSIBLE_PIPELINING": "1",
            "ANSIBLE_FORKS": str(len(way.ports)),
            "ANSIBLE_HOME": str(way.folder / "ansible"),
            "ANSIBLE_TIMEOUT": "60",
            "ANSIBLE_SSH_CONTROL_PATH_DIR": sockets,
            # The only Python of a lab board that has the bindings of apt.
            "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3.11",
        }
        try:
            playbook = installed(peer) / "bin/ansible-playbook"
            cost = measure(playbook, "-i", way.inventory, way.folder / "play.yml", environment=settings)
        finally:
            # So that every run logs in, as the other tools do.
            for master in Path(sockets).iterdir():
                subprocess.run(["ssh", "-S", master, "-O", "exit", "board"], capture_output=True)
    recaps = re.findall(r"ok=(\d+) +changed=(\d+)", cost.stdout)
    assert recaps == [("31", "0" if converged else "20")] * len(way.ports), cost.stdout
    return cost


def mitogen(way, converged):
    (plugins,) = installed("mitogen").glob("lib/*/site-packages/ansible_mitogen/plugins/strategy")
    return ansible(
        way, converged, "mitogen", ANSIBLE_STRATEGY="mitogen_linear", ANSIBLE_STRATEGY_PLUGINS=str(plugins)
    )


TOOLS = {"ansible": ansible, "mitogen": mitogen, "pyinfra": pyinfra, "floor": floor, "jetprov": jetprov}
