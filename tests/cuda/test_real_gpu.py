"""Against this machine's own GPU and driver. It deploys a cache here, so it runs only when asked to."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.driving import jetprov

pytestmark = [
    pytest.mark.skipif(
        os.environ.get("JETPROV_TEST_THIS_MACHINE") != "1",
        reason="it changes this machine: set JETPROV_TEST_THIS_MACHINE=1 on a disposable one with a GPU",
    ),
    pytest.mark.skipif(
        not (shutil.which("nvcc") and shutil.which("nvidia-smi") and os.geteuid() == 0),
        reason="it needs an NVIDIA GPU, nvcc and root",
    ),
]

USER = "jetprov-test"
KERNELS = """
template <int N> __global__ void NAME(float *value) {
    float x = *value;
    #pragma unroll
    for (int step = 0; step < STEPS; step++) x = cosf(x * N + step) + logf(fabsf(x) + 2);
    *value = x;
}
template <int N> static void start(float *value) {
    NAME<N><<<1, 1>>>(value);
    if constexpr (N > 1) start<N - 1>(value);
}
extern "C" int launch() {
    float *value;
    if (int error = cudaMalloc(&value, sizeof *value)) return error;
    start<8>(value);
    if (int error = cudaGetLastError()) return error;
    return cudaDeviceSynchronize();
}
"""
APP = """
import ctypes, sys
sys.exit(max(ctypes.CDLL(path).launch() for path in sys.argv[1:]))
"""
BUILDS = {
    "decode": ["-arch=native", "-DSTEPS=2"],
    "tracker": ["-gencode=arch=compute_75,code=compute_75", "-DSTEPS=60"],
    "overlay": ["-arch=native", "-DSTEPS=3"],
    "linked": ["-arch=sm_75", "-rdc=true", "-DSTEPS=4"],
}


@pytest.fixture(scope="module")
def folder():
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        top.chmod(0o755)
        (top / "kernels.cu").write_text(KERNELS)
        (top / "app.py").write_text(APP)
        for name, flags in BUILDS.items():
            shared = ["-std=c++17", "-shared", "-Xcompiler=-fPIC", f"-DNAME={name}", "-o", f"lib{name}.so"]
            subprocess.run(["nvcc", *shared, *flags, "kernels.cu"], cwd=top, check=True)
        (top / "inventory.yml").write_text("all: {hosts: {gpu: {ansible_connection: local}}}")
        subprocess.run(["useradd", "--create-home", "--home-dir", top / "home", USER], check=True)
        yield top
        subprocess.run(["userdel", USER], check=True)


def app(folder, *names):
    return ["python3", f"{folder}/app.py", *(f"{folder}/lib{name}.so" for name in names)]


def apply(folder, command, cache=None, **gate):
    shared = {"cmd": " ".join(command), "become_user": USER}
    gates = [
        {"name": "jit", "type": "no_jit", **shared, **gate},
        {"name": "start", "type": "startup_time", "max_seconds": 600, **shared},
    ]
    variables = folder / "variables.yml"
    variables.write_text(yaml.safe_dump({"jetson_compute_cache": cache, "jetson_gates": gates}))
    return jetprov(
        "apply", folder / "inventory.yml", "-e", f"@{variables}", "-t", "cache", "--gates", "--json"
    )


def test_jit_names_the_guilty_library_among_three(folder):
    command = app(folder, "decode", "tracker", "overlay")
    host = jetprov("jit", folder / "inventory.yml", "--json", "--", *command).expect(3).host
    (entry,) = host["entries"]
    assert entry["libraries"] == [f"{folder}/libtracker.so"]
    assert len(entry["kernels"]) == 8
    assert len(host["files"].keys() & set(command)) == 3
    print({key: host[key] for key in ("driver", "cold_seconds", "warm_seconds")}, entry["size"])


def test_a_captured_cache_hits_for_another_user_until_root_owns_it(folder):
    command, cache = app(folder, "decode", "tracker", "overlay"), {"src": "caches", "user": USER}
    jetprov("cache", "capture", folder / "inventory.yml", "--", *command).expect(0)
    shutil.rmtree(folder / "home/.nv", ignore_errors=True)
    gate, start = apply(folder, command, cache).expect(0).host["gates"]
    assert (gate["failed_before"], gate["status"]) == (True, "passed")
    assert (folder / "home/.nv/ComputeCache/index").stat().st_uid == pwd.getpwnam(USER).pw_uid
    print("seconds to start:", [one["measured"] for one in start["measurements"]])
    assert apply(folder, command, strict=True).expect(1).host["gates"][0]["status"] == "failed"

    subprocess.run("chown -R root: .nv; chmod -R a+rX .nv", shell=True, cwd=folder / "home", check=True)
    assert "exited with 223" in apply(folder, command).expect(1).host["gates"][0]["message"]
    apply(folder, command, cache).expect(0)


def test_warming_without_the_app_serves_the_app(folder):
    shutil.rmtree(folder / "home/.nv", ignore_errors=True)
    command = app(folder, "tracker", "linked")
    gate, _ = (
        apply(folder, command, {"warm": True, "libraries": command[2:], "user": USER}).expect(0).host["gates"]
    )
    assert (gate["failed_before"], gate["status"]) == (True, "passed")
