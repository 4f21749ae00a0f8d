"""The share of public playbooks in which `jetprov validate` finds no error, among those that Ansible loads.

    python benchmarks/ansible_corpus.py FOLDER [WORD...]

FOLDER holds a checkout of each repository below, as OWNER/NAME, at its commit. Words select playbooks.
The playbooks are only read: nothing is run. `ansible-playbook`, with its collections, must be on the PATH.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

JETPROV = str(Path(sys.executable).with_name("jetprov"))


@dataclass(frozen=True)
class Source:
    repository: str
    commit: str
    # Globs from `folder`. A file among them that holds no plays is passed over.
    playbooks: tuple[str, ...] = ()
    folder: str = "."
    # Its own. Otherwise there is a stand-in, with a host in each group that the repository's plays name.
    inventory: str | None = None
    # For the stand-in, where the repository's own inventory is not published.
    variables: str = ""
    # The name that it is installed under, as a role or as a collection.
    installed_as: str | None = None
    # Each gets a play of its own, with `become` and the role's defaults.
    roles: tuple[str, ...] = ()


CORPUS = [
    Source("NVIDIA/cloud-native-stack", "76b29b9", ("*.yaml",), "playbooks"),
    Source(
        "OUXT-Polaris/ouxt_automation",
        "c24853b",
        ("export_*", "setup_[de]*"),
        "ansible",
        "hosts/localhost.ini",
    ),
    Source("OUXT-Polaris/ouxt_automation", "c24853b", ("setup_uav.yml",), "ansible", "hosts/uav.ini"),
    Source("j3soon/ansible-playbooks", "2ec441c", ("*.yaml",)),
    Source("glennklockwood/rpi-ansible", "b8228e8", ("*.yml",), inventory="hosts"),
    Source("lamth/jetson-nano-image", "d057ea7", ("jetson.yaml",), "ansible", "hosts.yaml"),
    Source(
        "x-hakobera-webrtc/momo-jetson-ansible",
        "1bab4cd",
        ("jetson.yml",),
        variables="jetson_type=nano\nnode_name=a",
    ),
    Source("geerlingguy/pi-cluster", "2e4053b", ("*.yml", "ceph/*.yml"), inventory="example.hosts.ini"),
    Source("geerlingguy/internet-pi", "4041005", ("main.yml",), inventory="example.inventory.ini"),
    Source("k3s-io/k3s-ansible", "281554e", ("playbooks/*.yml",), inventory="inventory-sample.yml"),
    Source("techno-tim/k3s-ansible", "422621c", ("*.yml",), inventory="inventory/sample/hosts.ini"),
    Source("do-community/ansible-playbooks", "41365aa", ("*/playbook.yml",)),
    Source("geerlingguy/ansible-role-docker", "68d6a6d", installed_as="geerlingguy.docker"),
    Source("geerlingguy/ansible-role-security", "36640d3", installed_as="geerlingguy.security"),
    Source("artis3n/ansible-role-tailscale", "b79e066", installed_as="artis3n.tailscale"),
    Source(
        "prometheus-community/ansible",
        "301b83b",
        installed_as="prometheus.prometheus",
        roles=("node_exporter", "prometheus", "alertmanager", "nvidia_gpu_exporter"),
    ),
    Source(
        "dev-sec/ansible-collection-hardening",
        "c3822fc",
        ("molecule/*/converge.yml",),
        installed_as="devsec.hardening",
        roles=("os_hardening", "ssh_hardening", "nginx_hardening", "mysql_hardening"),
    ),
]


def plays_in(path: Path) -> list[dict]:
    try:
        document = yaml.load(path.read_text(), yaml.BaseLoader)
    except yaml.YAMLError:
        return []
    entries = document if isinstance(document, list) else []
    return [one for one in entries if any(key.endswith(("hosts", "import_playbook")) for key in one)]


def stand_in(playbooks: list[Path]) -> str:
    patterns = [play.get("hosts", []) for path in playbooks for play in plays_in(path)]
    names = {
        name
        for one in patterns
        for name in (one.replace(":", ",").split(",") if isinstance(one, str) else one)
    }
    groups = sorted(name for name in map(str.strip, names) if name.isidentifier())
    listed = (f"[{name}]\n{name}-1\n" for name in groups if name not in ("all", "localhost"))
    return ("".join(listed) or "board\n") + "[all:vars]\nansible_user=nvidia\n"


def cases(source: Source, checkout: Path, scratch: Path) -> Iterator[tuple[str, Path, str, Path]]:
    """A name, the folder to run in, the inventory and the playbook."""
    folder = checkout / source.folder
    playbooks = [path for glob in source.playbooks for path in sorted(folder.glob(glob)) if plays_in(path)]
    inventory = scratch / f"{source.repository.replace('/', '-')}.ini"
    inventory.write_text(stand_in(playbooks) + source.variables)
    for example in folder.glob("**/example.config.yml"):
        # As their READMEs ask.
        shutil.copy(example, example.with_name("config.yml"))
    roles = []
    if name := source.installed_as:
        place = scratch / (
            f"ansible_collections/{name.replace('.', '/')}" if source.roles else f"roles/{name}"
        )
        shutil.copytree(checkout, place, ignore=shutil.ignore_patterns(".*", "molecule", "tests"))
        roles = [f"{name}.{role}" for role in source.roles] or [name]
    for path in playbooks:
        yield (
            f"{source.repository}: {path.relative_to(checkout)}",
            folder,
            source.inventory or str(inventory),
            path,
        )
    for role in roles:
        (path := scratch / f"{role}.yml").write_text(f"- {{hosts: all, become: true, roles: [{role}]}}\n")
        yield f"{source.repository}: the role {role}", scratch, str(inventory), path


def errors_in(folder: Path, inventory: str, playbook: Path) -> list[str] | None:
    """None if Ansible does not load it."""

    def run(*command: object) -> subprocess.CompletedProcess[str]:
        words = list(map(str, command))
        return subprocess.run(words, cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    if run("ansible-playbook", "-i", inventory, playbook, "--syntax-check").returncode:
        return None
    ours = run(JETPROV, "validate", "-i", inventory, playbook, "--json")
    if not ours.stdout.startswith("{"):
        return [ours.stderr]
    errors = [one for one in json.loads(ours.stdout)["findings"] if one["severity"] == "error"]
    return [f"{Path(one.get('file') or '').name}:{one.get('line')}: {one['message']}" for one in errors]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("words", nargs="*", default=[""])
    wanted = parser.parse_args()
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(ANSIBLE_ASK_VAULT_PASS="false", ANSIBLE_COLLECTIONS_PATH=scratch)
        for source in CORPUS:
            for name, *case in cases(source, wanted.folder.absolute() / source.repository, Path(scratch)):
                if any(word in name for word in wanted.words):
                    errors = errors_in(*case)
                    verdicts.append("excluded" if errors is None else "blocked" if errors else "starts")
                    print(f"{verdicts[-1]:8} {name}", *(errors or ()), sep="\n    ", flush=True)
    starts, loaded = verdicts.count("starts"), len(verdicts) - verdicts.count("excluded")
    print(f"{starts} of {loaded} playbooks start; Ansible does not load {len(verdicts) - loaded} more")


if __name__ == "__main__":
    main()
