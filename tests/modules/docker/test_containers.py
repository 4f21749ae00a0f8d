import base64
import json

import pytest

from tests.driving import command_gate
from tests.modules.docker.boards import APP, ORIN, PASSWORD, everything, private_registry, publish, version_in

BOARDS = [ORIN]

CONTAINER = f"""
- name: app
  community.docker.docker_container:
    name: app
    image: {APP}:stable
    pull: always
    env: {{TOKEN: "{{{{ token }}}}", PORT: 80}}
    volumes: [data:/data, /scratch, "/opt/app:/opt/app:ro"]
    restart_policy: unless-stopped
    runtime: nvidia
"""
COMPOSE = "- {name: up, docker_compose_v2: {project_src: /opt/app, remove_orphans: true}}"
PROJECT = f"""
services:
  web: {{image: "{APP}:TAG", env_file: web.env, volumes: ["data:/data", /scratch]}}
  side: {{image: "{APP}:1", network_mode: "service:web"}}
volumes: {{data: {{}}}}
"""
FILL = "sh -c 'echo kept > /data/file; echo too > /scratch/file'"
READ = "cat /data/file /scratch/file"


def write_project(work, text):
    work.sh(f"echo A=1 > /opt/app/web.env; cat > /opt/app/compose.yml <<'END'\n{text}\nEND")


def test_a_container_follows_its_tag_and_goes_back_without_the_registry(work):
    publish(work, f"{APP}:stable", "one")
    work.declare(token="first-token")
    play = work.playbook(CONTAINER)
    assert work.plan(play).expect(0).tasks == {"app": "changed"}
    assert APP not in everything(work)
    work.apply(play).expect(0)
    work.sh(f"docker exec app {FILL}")
    assert work.apply(play).expect(0).tasks == {"app": "ok"}

    publish(work, f"{APP}:stable", "two")
    work.declare(token="second-token")
    updated = work.apply(play).expect(0)
    assert updated.host["tasks"][0]["after"]["env"] == ["TOKEN"]
    assert "-token" not in updated.stdout
    assert (version_in(work, "app"), work.sh(f"docker exec app {READ}")) == ("two", "kept\ntoo")

    work.sh("systemctl stop docker-registry; docker image prune -f")
    work.run("rollback").expect(0)
    assert (version_in(work, "app"), work.sh(f"docker exec app {READ}")) == ("one", "kept\ntoo")
    shown = work.sh("docker inspect -f '{{.Config.Image}} {{.HostConfig.Runtime}} {{.Config.Env}}' app")
    assert shown.startswith(f"{APP}:stable nvidia ")
    assert "TOKEN=first-token" in shown


@pytest.mark.long
def test_every_argument_reaches_docker_and_converges(work):
    work.sh("docker network create front; docker network create back; printf 'A=1\\r\\n' > /opt/app/env")
    play = work.playbook("""
        - name: app
          register: made
          docker_container:
            name: app
            image: lab/tensorrt:host
            state: healthy
            command: sleep 9999
            env_file: /opt/app/env
            labels: {team: vision}
            user: 65534
            groups: [video]
            working_dir: /tmp
            hostname: camera
            tty: true
            interactive: true
            init: true
            healthcheck: {test: "true", interval: 200ms, retries: 2}
            restart_policy: on-failure
            restart_retries: 3
            stop_signal: SIGKILL
            stop_timeout: 1
            devices: [/dev/nvhost-ctrl-nvdla1]
            mounts: [{type: bind, source: /opt/models, target: /models, read_only: true}]
            tmpfs: ["/run:size=1m"]
            read_only: true
            networks: [{name: front, aliases: [api]}, {name: back}]
            ports: ["127.0.0.1:8080:80", 2222:22/udp]
            etc_hosts: {db: 10.0.0.2}
            dns_servers: [127.0.0.1]
            capabilities: [net_admin]
            cap_drop: [CHOWN]
            security_opts: [no-new-privileges]
            ipc_mode: host
            ulimits: ["nofile:512:1024"]
            log_driver: json-file
            log_options: {max-size: 1m}
            comparisons: {"*": strict}
        - {name: healthy, assert: {that: "made.container.State.Health.Status == 'healthy'"}}
    """)
    work.apply(play).expect(0)
    look = "docker exec app sh -c 'echo $A $(id -G) $(hostname) $PWD $(ulimit -n) $(ls /dev/nv*)'"
    assert work.sh(look) == "1 65534 44 camera /tmp 512 /dev/nvhost-ctrl-nvdla1"
    assert work.apply(play).expect(0).tasks["app"] == "ok"
    work.apply(work.playbook("- docker_container: {name: app, state: absent}")).expect(0)
    assert work.sh("docker ps -aq") == ""
    work.run("rollback").expect(0)
    assert work.sh(look) == "1 65534 44 camera /tmp 512 /dev/nvhost-ctrl-nvdla1"
    assert "127.0.0.1:8080" in work.sh("docker port app")


@pytest.mark.long
def test_an_undo_keeps_a_container_that_someone_else_has_replaced(work):
    run = "docker rm -f app; docker run -d --init --name app -e VERSION={} lab/tensorrt:host sleep 9999"
    work.sh(run.format("old"))
    task = "- docker_container: {name: app, image: 'lab/tensorrt:other', command: sleep 9999, init: true}"
    work.apply(work.playbook(task)).expect(0)
    work.sh(run.format("by-hand"))
    refused = work.run("rollback")
    assert refused.code
    assert "someone else has replaced the container app" in refused.stdout
    assert version_in(work, "app") == "by-hand"


def test_a_compose_update_that_breaks_a_gate_is_undone_without_the_registry(work):
    publish(work, f"{APP}:1", "one")
    publish(work, f"{APP}:2", "two")
    write_project(work, PROJECT.replace("TAG", "1"))
    play = work.playbook(COMPOSE)
    work.apply(play).expect(0)
    work.sh(f"docker exec app-web-1 {FILL}")
    assert work.plan(play).tasks == {"up": "ok"}

    # The registry goes down at the moment that the new image is found to be bad.
    check = "docker exec app-web-1 sh -c '[ $VERSION = one ]' || { systemctl stop docker-registry; false; }"
    work.declare(jetson_gates=[command_gate(check)])
    work.write("compose.yml", PROJECT.replace("TAG", "2").replace("  side:", "  other:"))
    update = work.playbook(f"- {{copy: {{src: compose.yml, dest: /opt/app/}}}}\n{COMPOSE}")
    assert work.apply(update).host["status"] == "rolled_back"
    assert work.sh("systemctl is-active docker-registry", check=False) == "inactive"
    assert work.sh("docker ps -a --format '{{.Names}} {{.State}}' | sort").splitlines() == [
        "app-side-1 running",
        "app-web-1 running",
    ]
    assert (version_in(work, "app-web-1"), work.sh(f"docker exec app-web-1 {READ}")) == ("one", "kept\ntoo")
    # Compose's hash of `side` has the id of the container whose network it shares.
    assert "web" not in work.plan(work.playbook(COMPOSE)).host["tasks"][0]["after"]


@pytest.mark.long
def test_a_project_stops_goes_down_and_comes_back_with_its_network_and_volume(work):
    def state(wanted):
        return work.playbook(f"""
            - name: project
              docker_compose_v2:
                project_name: inline
                state: {wanted}
                definition:
                  services:
                    first: {{image: "lab/tensorrt:host", command: "true"}}
                    web:
                      image: lab/tensorrt:host
                      command: sleep 9999
                      init: true
                      volumes: ["data:/data", /scratch]
                      depends_on: {{first: {{condition: service_completed_successfully}}}}
                  volumes: {{data: {{}}}}
        """)

    for wanted, running in (("stopped", ""), ("present", "inline-web-1"), ("absent", "")):
        assert work.apply(state(wanted)).expect(0).tasks == {"project": "changed"}
        assert work.sh("docker ps --format '{{.Names}}'") == running
        assert work.plan(state(wanted)).tasks == {"project": "ok"}
        work.sh(f"docker exec inline-web-1 {FILL}", check=bool(running))
    work.run("rollback").expect(0)
    assert work.sh(f"docker exec inline-web-1 {READ}") == "kept\ntoo"
    assert work.plan(state("present")).tasks == {"project": "ok"}


@pytest.mark.parametrize(
    ("task", "complaint"),
    [
        (COMPOSE, "yaml: line"),
        (f"- docker_container: {{name: app, image: '{APP}:nothing'}}", f"does not give {APP}:nothing"),
        ("- docker_container: {name: app, image: 'lab/tensorrt:host', runtime: nvidai}", "nvidai"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(work, task, complaint):
    write_project(work, "services:\n  web: [image: \n")
    work.sh("docker run -d --name app lab/tensorrt:host sleep 9999")
    before = everything(work)
    assert complaint in work.apply(work.playbook(task)).expect(1).host["message"]
    assert everything(work) == before


def test_a_stopped_docker_is_named_and_stays_stopped(work):
    work.sh("systemctl stop docker")
    failed = work.apply(work.playbook("- docker_image: {name: app, source: pull}")).expect(1)
    assert "Docker is not running" in failed.host["message"]
    assert work.sh("systemctl is-active docker", check=False) == "inactive"


def test_a_private_registry_needs_its_login_and_no_password_is_shown_or_kept(work):
    publish(work, f"{APP}:1", "one")
    login = "- {name: login, docker_login: {registry: 'localhost:5001', username: ci, password: PASSWORD}}\n"
    pull = "- {name: pull, docker_image: {name: 'localhost:5001/app:1', source: pull}}"
    with private_registry(work):
        before = everything(work)
        anonymous = work.apply(work.playbook(pull)).expect(1)
        assert "docker_login" in json.dumps(anonymous.host)
        wrong = work.apply(work.playbook(login.replace("PASSWORD", f"{PASSWORD}-not") + pull)).expect(1)
        assert "401 Unauthorized" in wrong.host["message"]
        assert (everything(work), work.sh("ls -A /root/.docker", check=False)) == (before, "")
        play = work.playbook(login.replace("PASSWORD", PASSWORD) + pull)
        right = work.apply(play, "--diff", "-v").expect(0)
        assert right.tasks == {"login": "changed", "pull": "changed"}
        assert work.plan(play).tasks == {"login": "ok", "pull": "ok"}
    play.unlink()
    kept = b"".join(path.read_bytes() for path in work.folder.rglob("*") if path.is_file()).decode("latin-1")
    on_board = work.sh("journalctl; find /var/lib/jetprov -type f -exec cat {} +")
    for secret in (PASSWORD, base64.b64encode(f"ci:{PASSWORD}".encode()).decode()):
        assert secret not in wrong.stdout + wrong.stderr + right.stdout + right.stderr + kept + on_board
