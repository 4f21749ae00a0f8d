"""What the Docker modules observe. Each function is one round trip, and changes nothing."""

import hashlib
import json
import os
import shutil
import subprocess
import tarfile
from typing import Any, Dict, List

from jetprov.facts.onboard.docker_api import (
    Docker,
    Json,
    Refused,
    Unavailable,
    archived_images,
    registry_of,
    require_running,
    settings_path,
    split_reference,
    stored_login,
)
from jetprov.modules.onboard.docker_changes import UNFINISHED_COPY, selected

_PULLS = {"always": "always", "never": "never", "build": "never"}


def look(function: str, *arguments: Any) -> Json:
    try:
        require_running()
        return {"found": globals()[function](Docker(), *arguments)}
    except Unavailable as error:
        return {"unavailable": [str(error), error.remedy]}


def _id(image: Any) -> Any:
    return image and image["Id"]


def image(docker: Docker, reference: str, pull: str, digests: Dict[str, str]) -> Json:
    """`digests` are what other boards of the run have resolved their tags to."""
    current = docker.image(reference)
    found = {"reference": reference, "current": _id(current), "target": _id(current)}
    repository, version = split_reference(reference)
    if pull == "never" or (current and (pull == "missing" or version.startswith("sha256:"))):
        return dict(found, environment=(current["Config"].get("Env") if current else None) or [])
    digest = digests.get(reference)
    if digest is None:
        try:
            login = stored_login(registry_of(reference))
            offer = docker.call("GET", f"/distribution/{reference}/json", login=login)
        except Refused as refusal:
            return dict(found, target=None, refusal=str(refusal))
        digest = offer["Descriptor"]["digest"]
        found["processors"] = [platform["architecture"] for platform in offer["Platforms"] or []]
        found["processor"] = docker.call("GET", "/version")["Arch"]
    target = docker.image(f"{repository}@{digest}")
    environment = (target["Config"].get("Env") if target else None) or []
    return dict(found, digest=digest, target=_id(target), environment=environment)


def container(docker: Docker, name: str, reference: str, pull: str, digests: Dict[str, str]) -> Json:
    return {
        "containers": selected(docker, {"names": [name]})["containers"],
        "images": [image(docker, reference, pull, digests)] if reference else [],
    }


def _compose(command: List[str], definition: str, *arguments: str) -> "subprocess.CompletedProcess[str]":
    pipe = subprocess.PIPE
    done = subprocess.run(
        [*command, *arguments], input=definition, stdout=pipe, stderr=pipe, encoding="utf-8"
    )
    if done.returncode:
        raise ValueError(" ".join(line for line in done.stderr.splitlines() if "level=warning" not in line))
    return done


def project(docker: Docker, command: List[str], definition: str, wish: Json, digests: Dict[str, str]) -> Json:
    try:
        _compose(["docker", "compose"], "", "version")
    except ValueError:
        remedy = "Install the package docker-compose-plugin, or Ubuntu's docker-compose-v2."
        raise Unavailable("Docker Compose v2 is not installed", remedy) from None
    try:
        model = json.loads(_compose(command, definition, "config", "--format=json", *wish["services"]).stdout)
    except ValueError as error:
        return {"invalid": str(error)}
    services = {}
    pulls: Dict[str, str] = {}
    awaited = {
        name
        for service in model["services"].values()
        for name, need in service.get("depends_on", {}).items()
        if need["condition"] == "service_completed_successfully"
    }
    for name, service in model["services"].items():
        reference = service.get("image") or "{}-{}".format(model["name"], name)
        services[name] = {"image": reference, "built": "build" in service, "runs_once": name in awaited}
        policy = (
            wish["pull"] if wish["pull"] != "policy" else _PULLS.get(service.get("pull_policy"), "missing")
        )
        if wish["pull"] and pulls.get(reference) != "always":
            pulls[reference] = "never" if "build" in service else policy
    images = [image(docker, reference, pull, digests) for reference, pull in pulls.items()]
    found = dict(selected(docker, {"project": model["name"]}), name=model["name"], services=services)
    if images and all(one["current"] for one in images):
        rehearsal = ["--dry-run", "create", "--pull=never", "--no-build", *wish["flags"], *wish["services"]]
        said = _compose(command, definition, *rehearsal)
        found["rehearsal"] = said.stdout + said.stderr
    return dict(found, images=images)


def _free(path: str) -> int:
    """In bytes, where a path is or would be."""
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return shutil.disk_usage(path).free


def tags(docker: Docker, references: List[str]) -> Json:
    ids = {reference: _id(docker.image(reference)) for reference in references}
    return {"ids": ids, "processor": docker.call("GET", "/version")["Arch"]}


def users(docker: Docker, reference: str) -> Json:
    """What else holds on to an image."""
    found = docker.image(reference) or {"Id": None, "RepoTags": []}
    listed = docker.call("GET", "/containers/json?all=1")
    names = [one["Names"][0][1:] for one in listed if one["ImageID"] == found["Id"]]
    return {"id": found["Id"], "tags": found["RepoTags"] or [], "containers": names}


def store(docker: Docker, staging: str) -> Json:
    """For an image that the controller has to send."""
    info, staging = docker.call("GET", "/info"), os.path.expanduser(staging)
    listed = (docker.image(one["Id"]) for one in docker.call("GET", "/images/json"))
    return {
        "layers": {one["Id"]: one["RootFS"].get("Layers", []) for one in listed if one},
        "in_containerd": "io.containerd.snapshotter" in str(info.get("DriverStatus")),
        "staging": staging,
        "staged": os.listdir(staging) if os.path.isdir(staging) else [],
        "free_in_docker": _free(info["DockerRootDir"]),
        "free_in_staging": _free(staging),
    }


def archive(docker: Docker, path: str) -> List[Json]:
    """The images in an archive on the board."""
    if not os.path.isfile(path):
        raise Unavailable(f"the board has no file {path}", "Copy it there first, or use 'source: archive'.")
    try:
        with tarfile.open(path) as tar:
            images = archived_images(tar)
    except (tarfile.TarError, EOFError, ValueError) as error:
        raise ValueError(f"{path} is not an image archive: {str(error).splitlines()[0]}") from None
    return [
        {
            "id": "sha256:" + hashlib.sha256(one["config"]).hexdigest(),
            "tags": one["tags"],
            "processor": json.loads(one["config"].decode())["architecture"],
        }
        for one in images
    ]


def daemon(docker: Docker, new_root: str) -> Json:
    info = docker.call("GET", "/info")
    running = [docker.container(one["Id"]) for one in docker.call("GET", "/containers/json")]
    root = info["DockerRootDir"]
    found = {
        "runtimes": list(info["Runtimes"]),
        "default_runtime": info["DefaultRuntime"],
        "log_driver": info["LoggingDriver"],
        "root": root,
        "has_toolkit": bool(shutil.which("nvidia-container-runtime")),
        "running": {one["Name"][1:]: one["HostConfig"]["AutoRemove"] for one in running if one},
    }
    if not new_root or os.path.realpath(new_root) == os.path.realpath(root):
        return found
    held = set(os.listdir(new_root)) - {"lost+found"} if os.path.isdir(new_root) else set()
    found["move"] = {
        "has_data": bool(info["Images"] or info["Containers"] or docker.call("GET", "/volumes")["Volumes"]),
        "is_occupied": bool(held) and UNFINISHED_COPY not in held,
        "size": int(subprocess.run(["du", "-sxB1", root], stdout=subprocess.PIPE).stdout.split()[0]),
        "free": _free(new_root),
    }
    return found


def login(docker: Docker, registry: str, username: str, password: str) -> Json:
    """The stored password does not leave the board."""
    kept = stored_login(registry)
    return {
        "path": settings_path(),
        "has_folder": os.path.isdir(os.path.dirname(settings_path())),
        "username": kept.get("username", "a token") if kept else None,
        "matches": kept == {"username": username, "password": password},
    }
