"""The `services` check, the `service` gate and the audit against a real Docker engine."""

import time

import pytest

from jetprov.checks import services
from tests.checks.boards import connected
from tests.gates.measuring import declare, gate, gates_of

BOARDS = ["agx-orin-35.4.1-docker"]
pytestmark = pytest.mark.long


def run(name, script, *flags):
    where = "--network none --runtime nvidia -v /opt/app:/app"
    return f"docker run -d --name {name} {where} {' '.join(flags)} lab/tensorrt:host sh -c '{script}'\n"


def test_a_container_that_crashes_is_told_from_one_that_is_stopped(work):
    serve = "trap exit TERM; sleep 9999 & wait"
    work.sh(
        run("camera", f"[ ! -e /app/bad ] || exit 3; {serve}", "--restart always")
        + run("stopped", serve)
        + run("removed", serve)
        + run("old", "exit 1")
        + "docker wait old"
    )
    with connected(work.lab) as board:
        before = services.ask(board.reader())()
        assert before.problems == []

        def judged():
            return services.judge(board.reader(), before, stopped=(), sleep=time.sleep)

        work.sh("docker stop stopped; docker rm -f removed")
        assert judged().status == "passed"
        work.sh("touch /opt/app/bad; docker restart camera")
        assert "the container camera is restarting in a loop" in judged().message

        declare(work, {name: gate("service", container=name) for name in ("camera", "stopped", "removed")})
        host = work.run("audit").host
        assert ("service-crash-loop", "camera") in {(one["rule"], one["subject"]) for one in host["findings"]}
        assert {one["status"] for one in gates_of(host).values()} == {"failed"}

        work.sh("docker rm -f camera; systemctl stop docker.service")
        assert "Docker is stopped" in judged().message
        assert work.sh("systemctl is-active docker.service", check=False) == "inactive"


def test_the_audit_registers_nvidia_s_runtime(work):
    work.sh(
        "systemctl reset-failed; sed -i s/nvidia/other/ /etc/docker/daemon.json; systemctl restart docker"
    )
    work.declare(jetson_bsp_pin=False)
    repairs = work.run("audit", "--fix").host["repairs"]
    assert [(one["rule"], one["status"]) for one in repairs] == [("container-runtime-missing", "repaired")]
