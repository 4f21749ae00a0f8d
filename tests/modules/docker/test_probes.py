"""Gates, engines and the ComputeCache in containers."""

import json

import pytest

from jetprov.lab.docker.images import Image, archive
from tests.cuda.payloads import APP, gpu_library, install
from tests.driving import Workspace, command_gate, jetprov
from tests.modules.docker.boards import ORIN, SERVE

BOARDS = [ORIN]
TRTEXEC = "/usr/src/tensorrt/bin/trtexec"
ENGINE = "/opt/app/resnet50.engine"


def gates_of(work, *gates):
    work.declare(jetson_gates=[{**gate, "name": str(number)} for number, gate in enumerate(gates)])
    return work.apply("--gates", "-t", "docker").host["gates"]


@pytest.mark.long
def test_an_engine_for_an_image_loads_there_and_not_on_the_board(work):
    engine = {"onnx": "/opt/models/resnet50.onnx", "remote_src": True, "dest": ENGINE, "dla_core": 0}
    work.declare(jetson_engines=[{**engine, "image": "app"}])
    work.sh("docker tag lab/tensorrt:other app")
    work.apply("-t", "engines").expect(0)
    assert work.plan("-t", "engines").host["status"] == "ok"
    work.sh("docker tag lab/tensorrt:host app")
    assert "tensorrt changed" in work.plan("-t", "engines").host["tasks"][0]["message"]

    work.sh("docker create --name app -v /opt/app:/models lab/tensorrt:other")
    loads = {"type": "engine_loads", "engine": ENGINE, "core": 0}
    contexts = {"type": "dla_contexts", "engine": "/models/resnet50.engine", "min": 2, "method": "python"}
    there, on_the_board, deployed, absent = gates_of(
        work,
        {**loads, "image": "lab/tensorrt:other"},
        loads,
        {**contexts, "container": "app"},
        {**loads, "image": "nothing"},
    )
    assert [one["status"] for one in (there, on_the_board, deployed)] == ["passed", "failed", "passed"]
    assert absent["message"] == "the board has no image nothing"


def test_a_probe_has_the_containers_settings_no_network_and_a_deadline(work):
    work.sh("""docker network create lan; touch /opt/app/marker
        docker create --name app --network lan -u 65534 -w /data -e MODE=night -v /opt/app:/data \\
            lab/tensorrt:host""")
    same = '[ "$(id -u) $MODE $(ls)" = "65534 night marker" ] && [ -c /dev/nvhost-ctrl-nvdla0 ]'
    like_it, stubborn = gates_of(
        work,
        command_gate(f"{same} && ! ip link | grep eth", container="app"),
        command_gate("trap '' TERM; sleep 9999", image="lab/tensorrt:host", timeout=3),
    )
    assert (like_it["status"], stubborn["status"]) == ("passed", "failed")
    assert "ran out of time" in stubborn["message"]
    work.wait_for("[ \"$(docker ps -a --format '{{.Names}}')\" = app ] && ! pgrep -fx 'sleep 9999'")


@pytest.mark.long
def test_case_c_in_a_container(work):
    library = gpu_library(work.folder, "tracker", cubins=[62], ptx=53)
    with library.open("rb") as file:
        work.lab.board(work.lab.hosts[0]).sh("cat > /opt/app/libtracker.so", stdin=file)
    install(work, "/opt/app/run", APP)
    work.sh("""docker create --name made lab/tensorrt:host; docker cp /opt/app made:/app; rm /opt/app/*
        docker commit -c 'ENV LD_LIBRARY_PATH=/app CUDA_CACHE_PATH=/cache' made pipeline""")
    work.sh(f"docker run -d --name app --runtime nvidia -v cache:/cache pipeline sh -c '{SERVE[2]}'")
    named = jetprov("jit", work.inventory, "--container", "app", "--json", "--", "/app/run", "tracker")
    assert [entry["libraries"] for entry in named.expect(3).host["entries"]] == [["/app/libtracker.so"]]

    gate = {"type": "no_jit", "container": "app", "cmd": "/app/run tracker"}
    (cold,) = gates_of(work, gate)
    assert (cold["status"], cold["details"]["libraries"]) == ("failed", ["/app/libtracker.so"])
    cache = {"volume": "cache", "image": "pipeline", "warm": True, "libraries": "/app"}
    work.declare(jetson_compute_cache=cache, jetson_gates=[{**gate, "name": "jit"}])
    assert [one["status"] for one in work.apply("-t", "cache").expect(0).host["gates"]] == ["passed"]
    assert work.plan("-t", "cache").host["tasks"][0]["status"] == "ok"
    fresh = (
        "docker run --rm --runtime nvidia -v cache:/cache -e CUDA_DISABLE_PTX_JIT=1 pipeline /app/run tracker"
    )
    assert work.sh(fresh) == "pipeline is playing"
    assert work.sh("ls /var/tmp | grep jetprov", check=False) == ""


def test_inspect_sees_an_image_as_its_container_would(tmp_path):
    slow = gpu_library(tmp_path, "slow", cubins=[62], ptx=53).read_bytes()
    native = gpu_library(tmp_path, "native", cubins=[87]).read_bytes()
    bottom = {f"/app/{name}.so": slow for name in ("kept", "replaced", "removed", "emptied/old")}
    top = {"/app/replaced.so": native, "/app/.wh.removed.so": "", "/app/emptied/.wh..wh..opq": ""}
    (tmp_path / "app.tar").write_bytes(archive(Image("app:1", [bottom, top])))
    found = json.loads(jetprov("inspect", "app.tar", "--target", "sm_87", "--json", cwd=tmp_path).stdout)
    assert {name: one["verdict"] for name, one in found["files"].items()} == {
        "app.tar!/app/kept.so": "jit",
        "app.tar!/app/replaced.so": "native",
    }


@pytest.mark.long
def test_case_a_in_a_container_undoes_the_image_with_its_engine(work):
    fewer = "s/'dla_loadables': 16/'dla_loadables': 4/"
    work.sh(f"""docker run --name made lab/tensorrt:other sed -i "{fewer}" {TRTEXEC}
        docker commit made app:fewer; docker rm made; docker tag lab/tensorrt:host app:first""")
    work.declare(
        jetson_gates=[{"name": "dla", "type": "dla_contexts", "image": "app", "engine": ENGINE, "min": 8}]
    )
    tasks = f"""
        - docker_image: {{name: "app:TAG", source: local, repository: app, force_tag: true}}
        - jetson_engine:
            {{onnx: /opt/models/resnet50.onnx, remote_src: true, dest: {ENGINE}, dla_core: 0, image: app}}
    """
    work.apply(work.playbook(tasks.replace("TAG", "first"))).expect(0)
    look = f"docker images -q app:latest; sha256sum {ENGINE}"
    before = work.sh(look)
    host = work.apply(work.playbook(tasks.replace("TAG", "fewer"))).host
    assert host["status"] == "rolled_back"
    assert "only 4 of 8 DLA contexts" in host["message"]
    assert work.sh(look) == before


@pytest.mark.long
def test_on_jetpack_4_a_container_is_measured_with_the_boards_tensorrt(start_lab, tmp_path):
    work = Workspace(start_lab("agx-xavier-32.7.4-docker"), tmp_path)
    gate = {"name": "dla", "type": "dla_contexts", "container": "app", "min": 2}
    work.declare(jetson_gates=[{**gate, "engine": "/models/resnet50-dla.engine"}])
    container = {
        "name": "app",
        "image": "lab/tensorrt:host",
        "command": SERVE,
        "volumes": "/opt/models:/models",
    }
    (measured,) = (
        work.apply(work.playbook(f"- docker_container: {json.dumps(container)}")).expect(0).host["gates"]
    )
    assert (measured["status"], measured["details"]["cores"]["0"]["tensorrt"]) == ("passed", "8.2.1")
