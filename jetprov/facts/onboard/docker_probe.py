"""Runs a program in a throw-away container, and stands in for it: the same streams and exit code."""

import contextlib
import os
import signal
import subprocess
import sys
import uuid
from typing import List

from jetprov.facts.onboard.docker_api import Docker, Json, Unavailable, require_running

_DOCKERS_OWN_FAILURE = 125
# The agent ends this program at the deadline. This is for when the agent is gone.
_SPARE_SECONDS = 5
_OF_A_DEPLOYED_ONE = ("GroupAdd", "Devices", "Privileged", "CapAdd", "ShmSize", "Tmpfs", "Ulimits")


def _body(docker: Docker, order: Json) -> Json:
    host: Json = {"Runtime": "nvidia", "AutoRemove": True, "Init": True, "LogConfig": {"Type": "none"}}
    config: Json = {"User": "0:0", "WorkingDir": ""}
    name, variables = order["image"], None
    if order["container"]:
        deployed = docker.container(order["container"])
        if not deployed:
            raise Unavailable("the board has no container " + order["container"], "")
        host.update((key, deployed["HostConfig"].get(key)) for key in _OF_A_DEPLOYED_ONE)
        host["VolumesFrom"] = [deployed["Id"]]
        config = {key: deployed["Config"][key] for key in config}
        name, variables = name or deployed["Image"], deployed["Config"]["Env"]
    image = docker.image(name)
    if not image:
        raise Unavailable(f"the board has no image {name}", "")
    environment = {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "all"}
    environment.update(one.partition("=")[::2] for one in variables or image["Config"].get("Env") or ())
    environment.update(order["environment"])
    host["NetworkMode"] = "none"
    host["Mounts"] = [
        {"Type": "bind", "Source": path, "Target": path, "ReadOnly": not writable}
        for path, writable in order["mounts"].items()
        if os.path.exists(path)
    ]
    return dict(
        config,
        Image=image["Id"],
        Entrypoint=order["argv"],
        WorkingDir=order["cwd"] or config["WorkingDir"],
        Env=[f"{key}={value}" for key, value in environment.items()],
        Healthcheck={"Test": ["NONE"]},
        HostConfig=host,
        **dict.fromkeys(("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"), True),
    )


def _attached(docker: Docker, body: Json, seconds: float) -> int:
    name = "jetprov-probe-" + uuid.uuid4().hex
    # Ending the `docker` command does not end its container. The pipe closes however this program ends.
    remover: List[str] = ["sh", "-c", 'read _; exec docker rm --force --volumes "$0" >/dev/null 2>&1', name]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(remover, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True):
        docker.call("POST", f"/containers/create?name={name}", body)
        return subprocess.call(["docker", "start", "--attach", "--interactive", name], timeout=seconds)


def run(order: Json) -> int:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    scratch = order["scratch"]
    try:
        require_running()
        docker = Docker()
        if scratch:
            with contextlib.suppress(FileExistsError):
                os.mkdir(scratch, 0o700)
                os.chmod(scratch, 0o1777)
            if os.lstat(scratch).st_uid != os.getuid():
                raise OSError(f"{scratch} belongs to another user")
        return _attached(docker, _body(docker, order), order["timeout"] + _SPARE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        print(
            "\n" + order["absent" if isinstance(error, Unavailable) else "failed"] + str(error),
            file=sys.stderr,
        )
        return _DOCKERS_OWN_FAILURE
    finally:
        # It stays for as long as it holds what a later call will fetch.
        with contextlib.suppress(OSError):
            os.rmdir(scratch)
