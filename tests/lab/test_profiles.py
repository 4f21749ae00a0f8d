import pytest

from jetprov.errors import InputError
from jetprov.lab.profiles import boards_for, load_profile, profile_names


def test_hosts_are_numbered_from_one_for_each_profile():
    hosts = boards_for(["nano-32.7.4:2", "thor-38.4.0", "nano-32.7.4"])
    assert list(hosts) == ["nano-32.7.4-1", "nano-32.7.4-2", "thor-38.4.0-1", "nano-32.7.4-3"]


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("agx-orin-35.4", "Did you mean 'agx-orin-35.4.1'"),
        ("nano-32.7.4:0", "not a number from 1"),
        ("nano-32.7.4:", "not a number from 1"),
        ("missing.yml", "cannot read the profile"),
    ],
)
def test_a_bad_spec_is_explained(spec, complaint):
    with pytest.raises(InputError, match=complaint):
        boards_for([spec])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{summary: x, module: agx-orn, release: 35.4.1}", "Did you mean 'agx-orin'"),
        ("{summary: x, module: agx-orin, release: 35.4.1, ofers: []}", "ofers"),
        ("{summary: x, module: {like: agx-orin, default_mode: 9}, release: 35.4.1}", "no mode 9"),
        ("[]", "valid dictionary"),
    ],
)
def test_a_mistake_in_a_profile_file_is_explained(tmp_path, text, complaint):
    (tmp_path / "mine.yml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        load_profile(str(tmp_path / "mine.yml"))


def test_one_file_adds_a_board(start_lab, tmp_path):
    (tmp_path / "one-dla.yml").write_text(
        "summary: x\nmodule: {like: orin-nx, dla_cores: 1, default_mode: 3}\nrelease: 35.5.0\n"
    )
    lab = start_lab(str(tmp_path / "one-dla.yml"))
    said = lab.sh("one-dla-1", "nvpmodel -q; ls /dev/nvhost-*").stdout
    assert said == "NV Power Mode: 25W\n3\n/dev/nvhost-ctrl-nvdla0\n"


def test_running_python_changes_no_file(fleet):
    script = """touch /run/mark; sleep 0.05
    python3 -c 'import ctypes, hashlib, json, shutil, subprocess, tempfile'
    find /opt/python -newer /run/mark"""
    assert fleet.sh("nano-32.7.4-1", script).stdout == ""


def test_every_profile_boots_healthy_with_its_own_python_kernel_and_tensorrt(fleet):
    pythons = {32: "3.6", 34: "3.8", 35: "3.8", 36: "3.10", 38: "3.12", 39: "3.12"}
    for name in profile_names():
        release = load_profile(name).release
        state, python, kernel, verdict = fleet.sh(
            f"{name}-1",
            """systemctl is-system-running; python3 -V; uname -r
            PATH=$PATH:/usr/src/tensorrt/bin
            trtexec --loadEngine=/opt/models/resnet50-gpu.engine --iterations=1 --duration=0 --warmUp=0 |
                tail -1""",
        ).stdout.splitlines()
        assert state == "running", name
        assert python.startswith(f"Python {pythons[release.major]}."), name
        assert kernel.startswith(release.kernel), name
        assert verdict.startswith("&&&& PASSED"), name
