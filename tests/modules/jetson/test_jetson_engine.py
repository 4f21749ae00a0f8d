"""`jetson_engine` on lab boards."""

import pytest

from jetprov.lab.onboard.model_files import Engine, engine_bytes, onnx_bytes
from tests.checks.boards import FOREVER, START_ALL, unit
from tests.driving import Workspace

ORINS = "agx-orin-35.4.1-1", "agx-orin-35.4.1-2"
XAVIER, NX = "agx-xavier-32.4.3-1", "orin-nx-36.4.3-1"
YOLO = {"onnx": "/opt/models/yolo.onnx", "remote_src": True, "dla_core": 0}
TRTEXEC = "/usr/src/tensorrt/bin/trtexec"
SLOW_BUILD = """#!/bin/sh
case $1 in --onnx=*) ;; *) exec "$0.real" "$@" ;; esac
echo build >> /tmp/builds
until [ -e /tmp/go ]; do sleep 0.1; done
"$0.real" "$@" && head -c 5000000 /dev/urandom >> engine
"""


@pytest.fixture(scope="module")
def lab(start_module_lab):
    return start_module_lab("agx-orin-35.4.1:2", "agx-xavier-32.4.3", "orin-nx-36.4.3")


@pytest.fixture
def work(lab, tmp_path):
    return Workspace(lab, tmp_path)


def deploy(work, hosts, command="apply", **engine):
    work.declare(jetson_engines=[{"dest": f"/opt/{work.folder.name}/a model.engine", **engine}])
    return work.run(command, "--tags", "engines", "--limit", hosts)


def message(host):
    return host["tasks"][-1]["message"]


def test_one_board_of_each_kind_builds_and_all_converge(work):
    (work.folder / "model.onnx").write_bytes(onnx_bytes("yolo"))
    engine = {"onnx": "model.onnx", "dla_core": 0, "workspace_mib": 512}
    assert set(deploy(work, "all", "plan", **engine).expect(0).statuses.values()) == {"changed"}
    assert not (work.folder / ".jetprov/cache/engines").exists()
    # Six loadables are more than TensorRT 7.1 can load, which only an inference shows.
    work.declare(XAVIER, jetson_engines=[])
    hosts = deploy(work, "all", **engine).expect(0).hosts
    builders = {name for name, host in hosts.items() if host["tasks"] and "built:" in message(host)}
    assert NX in builders
    assert len(builders & set(ORINS)) == 1
    for name in (*ORINS, NX):
        (finding,) = (one for one in hosts[name]["findings"] if one["rule"] == "engine-gpu-fallback")
        assert "5 layer(s) fell back to the GPU: Reshape_9, Reshape_19" in finding["message"]
        assert work.sh("ls -A /root/.cache/jetprov", name, check=False) == ""
    assert set(deploy(work, "all", **engine).expect(0).statuses.values()) == {"ok"}


def test_it_is_built_again_when_its_flags_or_its_model_change(work):
    model = work.folder / "model.onnx"
    model.write_bytes(onnx_bytes("resnet50"))
    deploy(work, XAVIER, onnx="model.onnx").expect(0)
    assert "its flags changed" in message(deploy(work, XAVIER, onnx="model.onnx", dla_core=1).expect(0).host)
    model.write_bytes(onnx_bytes("groupnorm"))
    assert "its model changed" in message(deploy(work, XAVIER, onnx="model.onnx", dla_core=1).expect(0).host)
    dest = f"'/opt/{work.folder.name}/a model.engine'"
    work.sh(f"echo spoilt > {dest}", XAVIER)
    assert deploy(work, XAVIER, onnx="model.onnx", dla_core=1).expect(0).host["status"] == "changed"
    assert work.sh(f"head -c 4 {dest}", XAVIER) == "ptrt"


def test_a_build_outlives_its_controller_and_a_large_engine_arrives_whole(work):
    board, other = ORINS
    work.sh(
        f"mv {TRTEXEC} {TRTEXEC}.real; cat > {TRTEXEC} <<'END'\n{SLOW_BUILD}END\nchmod +x {TRTEXEC}", board
    )
    try:
        work.declare(jetson_engines=[{**YOLO, "dest": "/opt/large.engine"}])
        controller = work.start("--tags", "engines", "--limit", board)
        work.wait_for("test -s /tmp/builds", board)
        controller.kill()
        controller.communicate()
        work.sh("touch /tmp/go", board)
        work.wait_for("grep -q PASSED /root/.cache/jetprov/*/build.log && ! pgrep -f 'onn[x]='", board)
        work.wait_for("! pgrep -x python3", board)
        work.apply("--tags", "engines", "--limit", f"{board},{other}", "--forks", "1").expect(0)
    finally:
        work.sh(f"touch /tmp/go; mv {TRTEXEC}.real {TRTEXEC}", board)
    assert work.sh("cat /tmp/builds", board) == "build"
    assert len({work.sh("cksum < /opt/large.engine", host) for host in ORINS}) == 1
    assert int(work.sh("stat -c %s /opt/large.engine", other)) > 5_000_000


@pytest.mark.parametrize(
    ("host", "engine", "words"),
    [
        (NX, {**YOLO, "max_loadables": 4}, "the engine has 6 loadables (at most 4)"),
        (ORINS[0], {**YOLO, "gpu_fallback": False}, "a layer cannot run on the DLA"),
        (XAVIER, YOLO, "the DLA core has no room for another loadable"),
        (NX, {"src": "/etc/passwd", "remote_src": True}, "not an engine of this TensorRT"),
    ],
)
def test_a_bad_engine_does_not_stay(work, host, engine, words):
    assert words in deploy(work, host, **engine).expect(1).host["message"]
    assert work.sh(f"ls -d /opt/{work.folder.name} /root/.cache/jetprov/*", host, check=False) == ""


def test_a_prebuilt_engine_is_checked_before_it_is_sent(work):
    (work.folder / "a.engine").write_bytes(engine_bytes(Engine("resnet50", [10, 3, 0, 30], 87, 0)))
    assert deploy(work, NX, src="a.engine").expect(0).host["status"] == "changed"
    refused = deploy(work, ORINS[0], "plan", src="a.engine").expect(1).host
    assert "was built by TensorRT 10.3.0.30, and the board has 8.5.2" in refused["message"]
    work.write("a.engine", "version https://git-lfs.github.com/spec/v1\n")
    said = deploy(work, NX, src="a.engine").expect(2)
    assert "is a Git LFS pointer" in said.stdout + said.stderr


def test_a_service_runs_with_the_engine_that_is_deployed(work):
    dest, model = "/opt/app/used.engine", work.folder / "a.engine"
    work.sh("mkdir -p /opt/app\n" + unit("user", f"cksum < {dest} >> /run/loaded; {FOREVER}") + START_ALL, NX)
    for name in ("resnet50", "yolo", "yolo"):
        model.write_bytes(engine_bytes(Engine(name, [10, 3, 0, 30], 87, 0)))
        deploy(work, NX, src="a.engine", dest=dest, restart=["t-user", "absent"]).expect(0)
    work.run("rollback", "--limit", NX).expect(0)
    work.wait_for("[ $(wc -l < /run/loaded) -ge 3 ]", NX)
    first, second, restored = work.sh("cat /run/loaded; systemctl disable -q --now t-user", NX).splitlines()
    assert first == restored != second
