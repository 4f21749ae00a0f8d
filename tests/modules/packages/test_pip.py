"""pip beside apt's Python packages and NVIDIA's builds."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from jetprov.modules.onboard import pip_changes
from jetprov.modules.packages.pip import _name_of
from tests.driving import Workspace
from tests.modules.system.test_decisions import change_of

HELPERS = Path(__file__).parents[2].joinpath("ansible", "helpers.sh").read_text()
APTS = "/usr/lib/python3/dist-packages"
# The system's pip is patched to act like Ubuntu's: apt's packages are not local, and names have hyphens.
SETUP = rf"""
mkdir -p /run/wheels; cp /opt/python/lib/python3.*/ensurepip/_bundled/pip-*.whl /run/wheels
rm -rf {APTS}/pip {APTS}/pip-*; unzip -q /run/wheels/pip-*.whl -d {APTS}
echo 'def is_local(path): return path.startswith("/usr/local")' >>{APTS}/pip/_internal/utils/misc.py
echo 'BaseDistribution.raw_name = property(lambda it: it.metadata["Name"].replace("_", "-"))' \
    >>{APTS}/pip/_internal/metadata/base.py
printf '#!/bin/sh\nexec python3.11 -m pip "$@"\n' >/usr/bin/system-pip; chmod +x /usr/bin/system-pip
printf '[global]\nno-index = true\nfind-links = /run/wheels\n' >/etc/pip.conf
rm -f /usr/lib/python3.11/EXTERNALLY-MANAGED
wheel /run/once numpy 1.0; unzip -q /run/once/numpy* -d {APTS}; wheel /run/wheels numpy 2.0
echo 'numpy-1.0.dist-info/METADATA,,' >{APTS}/numpy-1.0.dist-info/RECORD
wheel /run/once under_score 1.0; wheel /run/once torch 2.0.0+nv23.5; wheel /run/wheels torch 2.5
wheel /run/wheels vision 1.0 'torch>=2.1'
system-pip install -q /run/once/under_score* /run/once/torch*
"""
FILES = f"find {APTS} /usr/local/lib/python3.11 -maxdepth 3 -path '*-info*' | sort; ls /usr/lib/python3"


@pytest.fixture(scope="module")
def work(start_module_lab, tmp_path_factory):
    work = Workspace(start_module_lab("orin-nano-36.4.3"), tmp_path_factory.mktemp("pip"))
    work.sh(HELPERS + SETUP)
    return work


@pytest.mark.long
def test_another_pip_and_its_undo_leave_apts_packages_and_earlier_ones(work):
    before = work.sh(FILES)
    play = work.playbook("""
        - pip: {name: pip, state: forcereinstall, executable: system-pip}
        - pip: {name: numpy>1, executable: system-pip}
        """)
    work.apply(play).expect(0)
    changed = work.sh(FILES).split()
    assert set(before.split()) < set(changed)
    assert "/usr/local/lib/python3.11/dist-packages/numpy-2.0.dist-info" in changed
    work.run("rollback").expect(0)
    assert work.sh(FILES) == before


@pytest.mark.long
@pytest.mark.parametrize("resolver", ["", "--use-deprecated=legacy-resolver"])
def test_a_dependency_does_not_replace_nvidias_build(work, resolver):
    before = work.sh(FILES)
    play = work.playbook(f"- pip: {{name: vision, executable: system-pip, extra_args: '{resolver}'}}")
    [task] = work.apply(play).expect(1).host["tasks"]
    assert "NVIDIA's builds (torch==2.0.0+nv23.5)" in task["message"]
    assert work.sh(FILES) == before


@pytest.mark.parametrize(
    ("name", "version", "folder", "named", "constraints"),
    [
        ("torch", "2.1.0a0+41361538.nv23.6", "/usr/local", [], ["torch==2.1.0a0+41361538.nv23.6"]),
        ("torch", "2.0.0+nv23.5", "/usr/local", ["torch"], []),
        ("torch", "2.5.0", "/usr/local", [], []),
        ("tensorrt", "8.5.2.2", "/usr/lib/python3.8/dist-packages", [], ["tensorrt==8.5.2.2"]),
        ("numpy", "1.17.4", APTS, [], []),
        ("onnxruntime-gpu", "1.17.0", "/usr/local", [], ["onnxruntime<0"]),
        ("onnxruntime-gpu", "1.17.0", "/usr/local", ["onnxruntime"], []),
    ],
)
def test_which_builds_are_kept(name, version, folder, named, constraints):
    installed = {name: {"version": version, "path": f"{folder}/{name}.dist-info"}}
    assert list(pip_changes.nvidia_builds(installed, named).values()) == constraints


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ("Torch >= 2", "torch"),
        ("onnxruntime_gpu[all]", "onnxruntime-gpu"),
        ("torch-2.0.0+nv23.05-cp38-cp38-linux_aarch64.whl", "torch"),
        ("https://example.org/jp/v51/torch-2.0.0%2Bnv23.05-cp38-cp38-linux_aarch64.whl", "torch"),
        ("git+https://example.org/vision.git#egg=torchvision", "torchvision"),
        ("/opt/app", None),
    ],
)
def test_the_package_that_a_task_names(spec, name):
    assert _name_of(spec) == name


def test_pip_9_tells_locations_only_when_asked_to_show(tmp_path):
    metadata = tmp_path / "typing_extensions-4.1-py3.6.egg-info"
    metadata.mkdir()
    listing, shown = (
        '[{"name": "typing-extensions", "version": "4.1"}]',
        "Name: typing-extensions\nVersion: 4.1",
    )
    script = f"[ $1 = list ] && echo '{listing}' || echo '{shown}\nLocation: {tmp_path}'"
    installed = pip_changes.Pip(["sh", "-c", script, "pip"]).installed()
    assert installed == {"typing-extensions": {"version": "4.1", "path": str(metadata)}}


@pytest.mark.parametrize(
    ("arguments", "resolved"),
    [
        ({"name": "Tool"}, {"tool": "2.10"}),
        ({"name": "tool<2.5, here"}, {"tool": "2.0"}),
        ({"name": "here", "state": "latest"}, {"here": "2.10"}),
        ({"name": "tool==2.0"}, {}),
    ],
)
def test_a_loose_requirement_is_resolved_by_the_boards_own_index(tmp_path, arguments, resolved):
    for name, version in itertools.product(("tool", "here"), ("1.0", "2.0", "2.10", "3.0rc1")):
        (tmp_path / f"{name}-{version}-py3-none-any.whl").touch()
    before = sorted(tmp_path.iterdir())

    def exchange(requests):
        return [{"value": answer(request["argv"])} for request in requests]

    def answer(argv):
        if "list" in argv:
            return {
                "code": 0,
                "stdout": '[{"name": "here", "version": "1.0"}]',
                "stderr": "",
                "timed_out": False,
            }
        done = subprocess.run([sys.executable, *argv[1:]], capture_output=True, text=True, cwd=tmp_path)
        return {"code": done.returncode, "stdout": done.stdout, "stderr": done.stderr, "timed_out": False}

    change = change_of("pip", exchange, extra_args=f"--no-index -f {tmp_path}", **arguments)
    assert (change.resolved, sorted(tmp_path.iterdir())) == (resolved, before)
