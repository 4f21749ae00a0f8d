"""`jit`, `cache capture`, bundles and the two gates, on lab boards."""

import pytest

from tests.cuda.payloads import APP, RESET, failure, gpu_library, install, install_service, rules
from tests.driving import Workspace, jetprov

BOARDS = ["agx-orin-35.4.1:2", "nano-32.7.4"]
ORIN, TWIN, NANO = "agx-orin-35.4.1-1", "agx-orin-35.4.1-2", "nano-32.7.4-1"
COMMAND = "/opt/app/run decode tracker overlay"
LINGERING = 'import ctypes, time; ctypes.CDLL("libtracker.so").launch(); time.sleep(0.5)'
CACHE = "/home/nvidia/.nv/ComputeCache"
GATE = {"name": "jit", "type": "no_jit", "cmd": COMMAND, "become_user": "nvidia"}


@pytest.fixture(scope="module")
def plugins(shared_lab, tmp_path_factory):
    """On every board, and not by jetprov. Only the tracker, and a spare that is not used, need compiling."""
    folder = tmp_path_factory.mktemp("plugins")
    native, slow = {"cubins": [53, 87], "ptx": 53}, {"cubins": [62], "ptx": 53, "padding": 20_000}
    for name, code in {"decode": native, "tracker": slow, "overlay": native, "spare": slow}.items():
        gpu_library(folder, name, **code)
    work = Workspace(shared_lab, tmp_path_factory.mktemp("setup"))
    work.declare(
        jetson_libraries=[{"name": "p", "src": str(folder), "dest": "/usr/local/lib", "allow_jit": True}]
    )
    work.apply("-t", "libraries", "--no-canary").expect(0)
    return folder


@pytest.fixture(autouse=True)
def _app(work, plugins):
    for host in work.lab.hosts:
        work.sh(RESET, host)
        install(work, "/opt/app/run", APP, host)


def visit(work, command, *flags, workload=COMMAND, limit=ORIN):
    words = ["--", "sh", "-c", workload] if workload else []
    return jetprov(*command.split(), work.inventory, "-l", limit, "--json", *flags, *words)


def apply(work, cache=None, gates=(), limit=ORIN):
    work.declare(jetson_compute_cache=cache, jetson_gates=list(gates))
    return work.apply("-t", "cache", "-l", limit, "--gates", "--no-canary")


def measure(work, *gates):
    named = [{**GATE, "name": str(number), **gate} for number, gate in enumerate(gates)]
    return apply(work, gates=[{key: one for key, one in gate.items() if one} for gate in named]).host["gates"]


def test_case_c_the_library_is_named_and_a_deployed_cache_is_proven(work):
    for host in (
        visit(work, "jit", workload=f"{COMMAND}; true", limit=f"{ORIN},{NANO}").expect(3).hosts.values()
    ):
        (entry,) = host["entries"]
        assert (entry["libraries"], entry["kernels"]) == (
            ["/usr/local/lib/libtracker.so"],
            ["tracker_kernel"],
        )
        assert entry["size"] > 20_000
        assert host["seconds_lost"] is not None
        assert host["files"]["/usr/local/lib/libdecode.so"]["verdict"] == "native"

    visit(work, "cache capture", limit="all").expect(0)
    assert len(list((work.folder / "caches").iterdir())) == 2
    assert work.sh("ls -A /home/nvidia /tmp | grep -c -e .nv$ -e jetprov-cache", check=False) == "0"
    cache = {"src": "caches", "user": "nvidia"}
    for host in apply(work, cache, [GATE], f"{TWIN},{NANO}").expect(0).hosts.values():
        (gate,) = host["gates"]
        assert (gate["failed_before"], gate["status"]) == (True, "passed")
        assert "libtracker.so" in gate["measurements"][0]["message"]

    work.sh("runuser -l nvidia -c '/opt/app/run spare'", TWIN)
    assert work.sh(f"find {CACHE} -type f | wc -l", TWIN) == "3"
    assert work.plan("-t", "cache", "-l", TWIN).host["status"] == "ok"


@pytest.mark.long
def test_a_new_bsp_makes_the_bundle_stale(work):
    visit(work, "cache capture", "--library", "/usr/local/lib", workload=None, limit=TWIN).expect(0)
    apply(work, {"src": "caches"}, [GATE], TWIN).expect(0)
    driver, package = "/usr/lib/aarch64-linux-gnu/tegra", "/srv/jetson/t234/pool/nvidia-l4t-cuda_35.5.0*"
    work.sh(f"dpkg-deb -x {package} /opt/app/new && mount --bind /opt/app/new{driver} {driver}", TWIN)
    try:
        said = failure(work.plan("-t", "cache", "-l", TWIN).host)
    finally:
        work.sh(f"umount {driver}", TWIN)
    assert "the cache is stale" in said
    assert "built Aug  1 2023" in said


@pytest.mark.long
def test_a_cuda_upgrade_has_its_own_bundle(work):
    work.sh("apt-get install -y cuda-compat-11-8")
    compat = "/usr/local/cuda-11.8/compat"
    visit(work, "cache capture", "--library-path", compat).expect(0)
    assert "is for sm_87 and the CUDA 11.8 driver" in failure(apply(work, {"src": "caches"}).expect(1).host)
    apply(work, {"src": "caches", "library_path": compat}, [{**GATE, "library_path": compat}]).expect(0)


def test_one_board_warms_for_its_kind_and_a_root_service_gets_the_cache(work):
    for host in (ORIN, TWIN):
        install_service(work, f"Type=oneshot\nRemainAfterExit=yes\nExecStart={COMMAND}", host)
    cache = {"warm": True, "libraries": "/usr/local/lib", "service": "app"}
    gate = {"name": "jit", "type": "no_jit", "cmd": COMMAND, "service": "app"}
    for host in apply(work, cache, [gate], f"{ORIN},{TWIN}").expect(0).hosts.values():
        assert "neither HOME nor CUDA_CACHE_PATH" in host["gates"][0]["measurements"][0]["message"]
    (bundle,) = (work.folder / ".jetprov/cache/compute-cache").iterdir()
    shown = work.sh("systemctl show -p Environment app", TWIN)
    assert shown == "Environment=CUDA_CACHE_PATH=/root/.nv/ComputeCache CUDA_CACHE_MAXSIZE=268435456"
    bundle.unlink()
    work.sh("echo garbage > /root/.nv/ComputeCache/index", ORIN)
    assert work.plan("-t", "cache", "-l", f"{ORIN},{TWIN}").statuses == {ORIN: "changed", TWIN: "ok"}


def test_no_jit_is_never_passed_by_accident(work):
    swallowed, crashed, idle, reported, escaped = measure(
        work,
        {"cmd": f"{COMMAND} 2>/dev/null; true"},
        {"cmd": "/opt/app/run decode; kill -SEGV $$"},
        {"cmd": "true", "optional": True},
        {"cmd": f"{COMMAND}; true"},
        {"cmd": f"env -i python3 -c '{LINGERING}'", "optional": True},
    )
    assert "dropped its environment" in escaped["message"]
    assert (swallowed["status"], swallowed["measured"]) == ("failed", 1)
    assert swallowed["details"]["libraries"] == ["/usr/local/lib/libtracker.so"]
    assert "signal 11" in crashed["message"]
    assert [gate["status"] for gate in (crashed, idle, reported)] == ["failed", "not_measured", "failed"]
    assert "status=223" in reported["message"]
    work.sh("test ! -e /home/nvidia/.nv")


def test_strict_libraries_and_a_root_owned_cache(work):
    work.sh(f"runuser -l nvidia -c '{COMMAND}'")
    gates = measure(
        work,
        {"cmd": f"{COMMAND}; sleep 600", "ready": "is playing"},
        {"strict": True, "cmd": f"CUDA_CACHE_PATH={CACHE} {COMMAND}"},
        {"cmd": None, "libraries": "/usr/local/lib/libtr*"},
        {"cmd": None, "libraries": "/usr/local/lib"},
    )
    assert [gate["status"] for gate in gates] == ["passed", "failed", "passed", "failed"]
    assert "libspare.so: CUDA error 223" in gates[3]["message"]
    work.sh(f"chown -R root: {CACHE}; chmod -R a+rX {CACHE}")
    assert "its user cannot write it" in measure(work, {})[0]["message"]


def test_startup_time(work):
    timed = {"type": "startup_time", "max_seconds": 200}
    up, slow, silent, refused = measure(
        work,
        {**timed, "cmd": "sleep 0.2; echo decode: 223, result 223.5; echo up; sleep 600", "ready": "^up$"},
        {**timed, "cmd": "sleep 0.2", "max_seconds": 0.1},
        {**timed, "cmd": "true", "ready": "up"},
        {**timed, "cmd": "echo status=223"},
    )
    assert [gate["status"] for gate in (up, slow, silent, refused)] == ["passed", *["failed"] * 3]
    assert min(up["measured"], slow["measured"]) >= 0.15
    assert "600" not in work.sh("ps -u nvidia -o args=", check=False)


def test_an_unknown_cache_format_is_said_and_still_ships(work):
    work.sh("touch /var/lib/jetson-lab/other-cache-format")
    host = visit(work, "jit").expect(3).host
    assert (host["entries"], rules(host)) == ([], ["cache-format-unknown", "gpu-code-jit"])
    assert "libtracker.so" in host["findings"][1]["message"]
    visit(work, "cache capture").expect(0)
    assert "cache-format-unknown" in rules(apply(work, {"src": "caches"}, [GATE]).expect(0).host)


def test_a_clean_workload_and_a_failing_one(work):
    text = jetprov("jit", "-i", work.inventory, "-l", ORIN, "--", "/opt/app/run", "decode").expect(0).stdout
    assert "nothing compiles at start-up" in text
    assert (
        "exited with 7"
        in visit(work, "cache capture", workload=f"{COMMAND}; exit 7").expect(1).host["message"]
    )
    assert not (work.folder / "caches").exists()
