"""Containers under the engine's canaries, gates and checks."""

import base64

import pytest

from tests.driving import Workspace, command_gate
from tests.modules.docker.boards import APP, ORIN, publish, version_in

BOARDS = [f"{ORIN}:2"]
ENGINE = "/opt/models/resnet50-dla.engine"
HOLD_THE_DLA = ["sh", "-c", "trap exit TERM; sleep 9999 9</dev/nvhost-ctrl-nvdla0 & wait"]
DLA_GATE = {"name": "dla", "type": "dla_contexts", "container": "app", "engine": ENGINE, "min": 2}
PLAY = """
- name: up
  docker_compose_v2:
    project_name: app
    definition:
      services:
        app:
          image: "%s"
          container_name: app
          runtime: nvidia
          restart: unless-stopped
          volumes: ["data:/data", "/opt/models:/opt/models:ro"]
      volumes: {data: {}}
"""


def test_followers_get_the_canarys_image_although_the_tag_has_moved(work):
    # Both registries have both images, and the tag names another on each.
    push = f"docker tag lab/tensorrt:$tag {APP}:new; docker push {APP}:new; docker rmi {APP}:new"
    for host, order in zip(work.lab.hosts, ("host other", "other host"), strict=True):
        work.sh(f"for tag in {order}; do {push}; done", host)
    work.apply(work.playbook(f"- docker_image: {{name: '{APP}:new', source: pull}}")).expect(0)
    found = {work.sh(f"docker images -q {APP}:new", host) for host in work.lab.hosts}
    assert len(found) == 1
    assert "" not in found


@pytest.mark.long
def test_a_container_that_holds_the_dla_is_named_and_can_be_paused(work):
    host = work.lab.hosts[0]
    publish(work, f"{APP}:1", "one", command=HOLD_THE_DLA)
    play = work.playbook(PLAY % f"{APP}:1")
    work.apply(play, "-l", host).expect(0)
    work.declare(jetson_gates=[DLA_GATE])
    assert "the container app" in work.apply(play, "-l", host, "--gates").host["gates"][0]["message"]

    # While it is paused, a power loss would not leave it stopped.
    paused = "docker inspect -f '{{.State.Status}} {{.HostConfig.RestartPolicy.Name}}' app"
    work.declare(
        jetson_gates=[
            {**DLA_GATE, "pause_containers": "app"},
            command_gate(
                f"{{% raw %}}{paused}{{% endraw %}} | grep -x 'exited always'", pause_containers="app"
            ),
            {"name": "up", "type": "service", "container": "app", "stable_for": 1},
        ]
    )
    measured = work.apply(play, "-l", host, "--gates").expect(0).host
    assert [gate["status"] for gate in measured["gates"]] == ["passed"] * 3
    assert list(measured["downtime"]) == ["container:app"]
    assert work.sh(paused) == "running unless-stopped"


@pytest.mark.long
def test_a_bad_image_stops_at_the_canary_which_goes_back_without_its_registry(start_lab, tmp_path):
    work = Workspace(start_lab(f"{ORIN}:5"), tmp_path)
    crash = ["sh", "-c", "sleep 1; exit 3"]
    for tag, more in {"1": {}, "other": {"base": "lab/tensorrt:other"}, "crash": {"command": crash}}.items():
        publish(work, f"{APP}:{tag}", tag, **more)
    stored = "tar -C /var/lib/docker-registry"
    with (tmp_path / "registry.tar").open("wb+") as file:
        work.sh(f"{stored} -cf /run/registry.tar docker")
        file.write(base64.b64decode(work.sh("base64 /run/registry.tar")))
        for host in work.lab.hosts[1:]:
            file.seek(0)
            work.lab.board(host).sh(f"{stored} -x", stdin=file)
    work.apply(work.playbook(PLAY % f"{APP}:1"), "--no-canary").expect(0)
    started = "docker inspect -f '{{.State.StartedAt}}' app"
    fill = f"docker exec app sh -c 'echo kept > /data/file'; {started}"
    before = {host: work.sh(fill, host) for host in work.lab.hosts}
    work.declare(jetson_gates=[DLA_GATE])
    # The registry goes down as soon as a container of the new image starts.
    watch = "read < <(docker events -f event=start -f container=app); systemctl stop docker-registry"

    for tag, blamed in (("other", "dla"), ("crash", "restarting in a loop")):
        canary, *others = work.lab.hosts
        work.sh("systemctl start docker-registry")
        work.sh(f"systemd-run bash -c '{watch}'")
        result = work.apply(work.playbook(PLAY % f"{APP}:{tag}"), "--canary", canary)
        assert result.hosts[canary]["status"] == "rolled_back"
        assert blamed in result.hosts[canary]["message"]
        assert work.sh("systemctl is-active docker-registry", check=False) == "inactive"
        assert (version_in(work, "app"), work.sh("docker exec app cat /data/file")) == ("1", "kept")
        assert [work.sh(started, host) for host in others] == [before[host] for host in others]
