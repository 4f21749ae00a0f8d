"""What needs no board: help, and a large inventory."""

import json
import sys
import tempfile
from pathlib import Path

import yaml

from benchmarks.speed.measuring import JETPROV, measure, medians, target
from benchmarks.speed.tools import installed

_HOSTS, _SITES = 10_000, 100


def _timed(*command):
    return lambda: (measure(*command).seconds,)


def help_time(settings):
    trials = {"typer": _timed(sys.executable, "-c", "import typer"), "help": _timed(JETPROV, "--help")}
    (bare,), (own,) = medians(trials, 3 * settings.repeats, 10).values()
    found = f"{own / bare:.2f} ({own * 1000:.0f} ms, {bare * 1000:.0f} ms)"
    return [target("`jetprov --help`", "within 1.5 times `import typer`", found, own <= 1.5 * bare)]


def inventory_time(settings):
    sites = {
        f"site_{site}": {
            "hosts": {
                f"cam-{site}-{number}": {"ansible_host": f"10.0.{site}.{number}", "camera": number}
                for number in range(_HOSTS // _SITES)
            },
            "vars": {"site": site},
        }
        for site in range(_SITES)
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "inventory.yml")
        path.write_text(yaml.safe_dump({"all": {"children": sites, "vars": {"ansible_user": "nvidia"}}}))
        commands = {
            "ansible-inventory": [installed("ansible") / "bin/ansible-inventory", "-i", path, "--list"],
            "jetprov": [JETPROV, "facts", path, "--list-hosts"],
        }
        theirs, ours = (measure(*command).stdout for command in commands.values())
        assert set(json.loads(theirs)["_meta"]["hostvars"]) == set(ours.split())
        trials = {name: _timed(*command) for name, command in commands.items()}
        (theirs,), (ours,) = medians(trials, settings.repeats, 10).values()
    found = f"{theirs / ours:.1f} ({ours:.2f} s, {theirs:.2f} s)"
    wanted = "3 times faster than `ansible-inventory --list`"
    return [target("Loading 10,000 hosts", wanted, found, theirs >= 3 * ours)]
