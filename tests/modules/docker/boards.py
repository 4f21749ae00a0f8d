"""Images and registries for tests, all inside lab boards."""

import json
import socket
import subprocess
import tempfile
from contextlib import contextmanager

import bcrypt

from jetprov.lab.docker.images import Image, archive

ORIN = "agx-orin-35.4.1-docker"
APP = "localhost:5000/app"
# Ends at once on `docker stop`.
SERVE = ["sh", "-c", "trap exit TERM; sleep 9999 & wait"]
CLEAR = """
systemctl reset-failed docker.socket docker.service; systemctl start docker.socket docker docker-registry
docker ps -aq | xargs -r docker rm -f; docker volume prune -f; docker network prune -f
docker images --format '{{.Repository}}:{{.Tag}}' | grep -v -e ^lab/ -e '<none>' | xargs -r docker rmi
docker image prune -f; rm -rf /root/.docker /var/lib/docker-registry/docker
"""
PASSWORD = "correct-horse-battery"


def publish(work, tag, version, host=None, base="lab/tensorrt:host", command=SERVE):
    """Pushes an image whose VERSION is this to the board's registry, and leaves none on the board."""
    work.sh(
        f"""set -e
        made=$(docker create {base})
        image=$(docker commit -c 'ENV VERSION={version}' -c 'CMD {json.dumps(command)}' $made)
        docker rm $made
        former=$(docker images -q {tag}); [ -z "$former" ] || docker tag $former aside
        docker tag $image {tag}; docker push {tag}; docker rmi {tag}
        [ -z "$former" ] || {{ docker tag aside {tag}; docker rmi aside; }}""",
        host,
    )


def version_in(work, container, host=None):
    return work.sh(f"docker exec {container} sh -c 'echo $VERSION'", host)


def everything(work, host=None):
    """What Docker has, down to when each container started."""
    return work.sh(
        """docker ps -aq | xargs -r docker inspect -f '{{.Id}} {{.State.Status}} {{.State.StartedAt}}'
        docker images --format '{{.Repository}}:{{.Tag}} {{.ID}}' | sort
        docker volume ls -q; docker network ls -q""",
        host,
    )


def layered(*layers, tag="app:1", **more):
    return archive(Image(tag, [{f"/layer-{n}": data} for n, data in enumerate(layers)], **more))


def load(work, data, host=None):
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        work.lab.board(host or work.lab.hosts[0]).sh("docker load", stdin=file)


@contextmanager
def private_registry(work):
    """The same images at localhost:5001, for the user `ci` only."""
    hashed = bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()
    work.sh(
        f"""echo 'ci:{hashed}' > /run/htpasswd
        systemd-run -u private-registry -E REGISTRY_HTTP_ADDR=127.0.0.1:5001 -E REGISTRY_AUTH=htpasswd \\
            -E REGISTRY_AUTH_HTPASSWD_REALM=lab -E REGISTRY_AUTH_HTPASSWD_PATH=/run/htpasswd \\
            docker-registry serve /etc/docker/registry/config.yml"""
    )
    try:
        work.wait_for("ss -ltn | grep -q :5001")
        yield "localhost:5001"
    finally:
        work.sh("systemctl stop private-registry")


@contextmanager
def from_the_controller(work, port):
    """A port of the first board's loopback, brought to this machine's by SSH."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        here = f"127.0.0.1:{free.getsockname()[1]}"
    forward = ["-L", f"{here}:127.0.0.1:{port}", "-o", "ExitOnForwardFailure=yes"]
    command = ["ssh", "-F", work.lab.ssh_config, *forward, work.lab.hosts[0], "echo; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tunnel:
        try:
            assert tunnel.stdout.readline()
            yield here
        finally:
            tunnel.terminate()
