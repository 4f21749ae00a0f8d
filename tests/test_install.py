"""jetprov as users get it: built, installed outside the checkout, and put to the main job."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from jetprov.lab.errors import LabUnavailable
from jetprov.lab.fleet import Lab
from jetprov.lab.pythons import PREFIX, python_layer
from jetprov.lab.requirements import check_host
from tests.needs import lacking

ROOT = Path(__file__).parents[1]
UV = str(Path(sys.executable).with_name("uv"))
OLDEST, NEWEST = "3.10", "3.15"
BOARD = "agx-orin-35.4.1"
IMPORT_EVERYTHING = """
import importlib, pkgutil, jetprov
assert "site-packages" in jetprov.__file__
for module in pkgutil.walk_packages(jetprov.__path__, "jetprov."):
    if ".onboard." not in module.name and module.name != "jetprov.bridge.helper":
        importlib.import_module(module.name)
"""


def run(*command, cwd=None, **environment):
    outside = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=outside | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """What to install, by form. The wheel is built from the sdist."""
    folder = tmp_path_factory.mktemp("built")
    run(UV, "build", "--python", sys.executable, "--out-dir", folder, ROOT)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        archive.extractall(folder, filter="data")
    tree = folder / sdist.name.removesuffix(".tar.gz")
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "All")):
        run("git", *words, cwd=tree)
    return {"wheel": wheel.as_uri(), "sdist": sdist.as_uri(), "git": f"git+{tree.as_uri()}"}


def python_of(version):
    """From the lab's cache, which has most of them already."""
    return python_layer(version) / PREFIX.lstrip("/") / "bin/python3"


def with_pip(python, requirement, folder):
    run(python, "-m", "venv", folder / "jetprov")
    run(folder / "jetprov/bin/pip", "install", "--no-compile", requirement)
    return folder / "jetprov/bin"


def with_uv(python, requirement, folder):
    places = {"UV_TOOL_DIR": str(folder), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    run(UV, "tool", "install", "--python", python, requirement, **places)
    return folder / "jetprov/bin"


@pytest.mark.long
@pytest.mark.parametrize(
    ("form", "install", "version"),
    [
        ("wheel", with_pip, OLDEST),
        ("sdist", with_uv, NEWEST),
        ("git", with_uv, "3.12"),
    ],
)
def test_an_installed_jetprov_does_the_main_job(form, install, version, built, tmp_path, request):
    try:
        check_host()
    except LabUnavailable as reason:
        lacking(str(reason))
    programs = install(python_of(version), f"jetprov[lab] @ {built[form]}", tmp_path / "tools")
    project = shutil.copytree(ROOT / "inventory/lab", tmp_path / "project")
    run(programs / "python", "-c", IMPORT_EVERYTHING, cwd=project)
    run(programs / "python", "make_payload.py", cwd=project)

    def board(*words):
        said = run(programs / "jetprov", *words, "inventory.yml", "--json", cwd=project)
        return json.loads(said)["hosts"][f"{BOARD}-1"]

    request.addfinalizer(Lab(project).down)
    run(programs / "jetprov", "lab", "up", ".", BOARD, cwd=project)
    applied = board("apply", "--allow-reboot")
    changed = {task["module"] for task in applied["tasks"] if task["status"] == "changed"}
    assert changed == {"jetson_bsp", "jetson_power", "jetson_library", "jetson_compute_cache"}
    assert {gate["status"] for gate in applied["gates"]} == {"passed"}
    assert board("drift", "--report", "drift.html")["status"] == "ok"
    assert BOARD in (project / "drift.html").read_text()


def installed_with(name, extra=""):
    yield name
    for required in map(Requirement, metadata.requires(name) or ()):
        if not required.marker or required.marker.evaluate({"extra": extra}):
            yield from installed_with(required.name)


def test_every_dependency_has_a_permissive_licence_except_paramiko():
    """paramiko's LGPL allows a program under another licence to import it."""
    others = {}
    for name in set(installed_with("jetprov", "lab")) - {"jetprov"}:
        fields = metadata.metadata(name)
        classifiers = [line for line in fields.get_all("Classifier", []) if line.startswith("License")]
        stated = " ".join([fields.get("License-Expression") or fields.get("License", "")[:60], *classifiers])
        if "GPL" in stated or not re.search(r"\b(MIT|BSD|Apache|ISC|PSF|Public domain)\b", stated):
            others[name] = stated
    assert others == {"paramiko": "LGPL-2.1"}
