"""Changes containers and tags, and puts them back. Nothing here uses the network or removes a volume.

A replaced container is made again from what Docker said of it, so its undo needs no Compose file.
"""

import copy
import json
import os
import re
import time
from typing import Any, Dict, List
from urllib.parse import quote

from jetprov.facts.onboard.docker_api import Docker, Json, split_reference

PROJECT = "com.docker.compose.project"
# On a container that an undo has made: the id of the one that it stands for.
ORIGIN = "jetprov.origin"
_NOTES_KEPT = 500
# In a data root that is still being filled.
UNFINISHED_COPY = ".jetprov-unfinished"


def selected(docker: Docker, subject: Json) -> Json:
    """The containers of some names, or the containers and networks of a Compose project."""
    names, networks = subject.get("names", []), []
    if "project" in subject:
        query = "filters=" + quote(json.dumps({"label": ["{}={}".format(PROJECT, subject["project"])]}))
        listed = docker.call("GET", f"/containers/json?all=1&{query}")
        names = [one["Id"] for one in listed if one["Labels"].get("com.docker.compose.oneoff") != "True"]
        networks = docker.call("GET", f"/networks?{query}")
    containers = sorted(filter(None, map(docker.container, names)), key=lambda one: str(one["Created"]))
    return {"containers": containers, "networks": networks}


def _name(container: Json) -> str:
    return str(container["Name"][1:])


def _origin(container: Json) -> str:
    return str((container["Config"]["Labels"] or {}).get(ORIGIN, container["Id"]))


def _tag(docker: Docker, reference: str, image: str) -> None:
    docker.call("POST", "/images/{}/tag?repo={}&tag={}".format(image, *split_reference(reference)))


def _act(docker: Docker, container: str, verb: str) -> None:
    docker.call_unless((404,) if verb == "stop" else (), "POST", f"/containers/{container}/{verb}")


def _remove(docker: Docker, container: str) -> None:
    _act(docker, container, "stop")
    # 409: it was started with --rm, and is going by itself.
    docker.call_unless((404, 409), "DELETE", f"/containers/{container}?force=1")
    while (docker.container(container) or {"State": {}})["State"].get("Status") == "removing":
        time.sleep(0.1)


def _keep_volumes(body: Json, former: Json) -> None:
    """A volume that has no name of the user's goes on to the container's successor."""
    host = body["HostConfig"]
    host["Mounts"] = mounts = host.get("Mounts") or []
    named = {bind.split(":")[1] for bind in host.get("Binds") or [] if ":" in bind} | set(
        host.get("Tmpfs") or ()
    )
    by_target = {mount["Target"]: mount for mount in mounts}
    for used in former["Mounts"]:
        target = used["Destination"]
        if re.fullmatch("[0-9a-f]{64}", used.get("Name", "")) and target not in map(os.path.normpath, named):
            if target not in by_target:
                mounts.append({"Type": "volume", "Source": used["Name"], "Target": target})
            elif by_target[target]["Type"] == "volume" and not by_target[target].get("Source"):
                by_target[target]["Source"] = used["Name"]


def _create(docker: Docker, name: str, body: Json, networks: Json) -> str:
    """Older engines take one network at first."""
    mode = body["HostConfig"].get("NetworkMode")
    first = {key: networks[key] for key in networks if key == mode}
    body = dict(body, NetworkingConfig={"EndpointsConfig": first})
    made: str = docker.call("POST", f"/containers/create?name={name}", body)["Id"]
    for network, endpoint in networks.items():
        if network != mode and (mode, network) != ("default", "bridge"):
            joining = {"Container": made, "EndpointConfig": endpoint}
            docker.call("POST", f"/networks/{quote(network)}/connect", joining)
    return made


def tag(tags: Dict[str, str]) -> None:
    docker = Docker()
    for reference, image in tags.items():
        _tag(docker, reference, image)


def replace(name: str, spare_name: str, body: Json, networks: Json) -> None:
    """The new container is made first, so that what Docker refuses does not stop the old one."""
    docker = Docker()
    former = docker.container(name)
    for network in networks:
        docker.call("GET", f"/networks/{quote(network)}")
    if former:
        _keep_volumes(body, former)
    made = _create(docker, spare_name, body, networks)
    if former:
        _remove(docker, former["Id"])
    docker.call("POST", f"/containers/{made}/rename?name={name}")


def act(verb: str, names: List[str]) -> None:
    docker = Docker()
    for name in names:
        _remove(docker, name) if verb == "remove" else _act(docker, name, verb)


def await_health(name: str, seconds: float) -> None:
    docker, deadline = Docker(), time.monotonic() + seconds
    while True:
        state = docker.container(name)["State"]
        status = state.get("Health", {}).get("Status", "healthy") if state["Running"] else state["Status"]
        if status == "healthy":
            return
        if status != "starting" or time.monotonic() > deadline:
            raise ValueError(f"{name} is {status}, not healthy; see 'docker logs {name}' on the board")
        time.sleep(0.5)


def _notes() -> str:
    """The number is the format's."""
    home = "/var/lib/jetprov" if os.getuid() == 0 else os.path.expanduser("~/.local/state/jetprov")
    return os.path.join(home, "containers-1")


def note(token: str, subject: Json, before: Dict[str, List[Any]]) -> List[Json]:
    """Writes down which containers the change has touched, and what it left under each name."""
    containers: List[Json] = selected(Docker(), subject)["containers"]
    now = {_name(one): one for one in containers}
    touched: Dict[str, Any] = {name: None for name in before if name not in now}
    for name, one in now.items():
        if before.get(name) != [one["Id"], one["State"]["Running"], one["State"]["StartedAt"]]:
            touched[name] = _origin(one)
    os.makedirs(_notes(), mode=0o700, exist_ok=True)
    for old in sorted(os.listdir(_notes()))[:-_NOTES_KEPT]:
        os.remove(os.path.join(_notes(), old))
    with open(os.path.join(_notes(), token), "w", encoding="ascii") as file:
        json.dump(touched, file)
    return containers


def _touched(token: str) -> Any:
    """None after a change that did not come to its end. Any difference is then its own."""
    try:
        with open(os.path.join(_notes(), token), encoding="ascii") as file:
            return json.load(file)
    except (FileNotFoundError, ValueError):
        return None


def _recreate(docker: Docker, former: Json, new_ids: Dict[str, str]) -> str:
    host = json.dumps(former["HostConfig"])
    # It may share the network or the volumes of a container that has been made again too.
    for old_id, new_id in new_ids.items():
        host = host.replace(old_id, new_id)
    body = dict(copy.deepcopy(former["Config"]), HostConfig=json.loads(host))
    body["Labels"] = dict(body["Labels"] or {}, **{ORIGIN: _origin(former)})
    mode, short_id = body["HostConfig"]["NetworkMode"], former["Id"][:12]
    if body["Hostname"] == short_id or mode.startswith("container:"):
        body["Hostname"] = ""
    if (docker.image(body["Image"]) or {}).get("Id") != former["Image"]:
        body["Image"] = former["Image"]
    _keep_volumes(body, former)
    networks = {}
    for name, joined in former["NetworkSettings"]["Networks"].items():
        networks[name] = {key: joined.get(key) for key in ("IPAMConfig", "Links", "DriverOpts")}
        networks[name]["Aliases"] = [alias for alias in joined["Aliases"] or [] if alias != short_id]
        if mode == joined["NetworkID"]:
            body["HostConfig"]["NetworkMode"] = name
    return _create(docker, _name(former), body, networks)


def _restore_networks(docker: Docker, former: List[Json], present: List[Json]) -> None:
    """Docker keeps a network that a container still uses."""
    labels = {network["Name"]: network["Labels"] for network in former}
    for network in present:
        if labels.get(network["Name"]) != network["Labels"]:
            docker.call_unless((403, 404, 409), "DELETE", "/networks/" + network["Id"])
    for network in former:
        if not docker.call_unless((404,), "GET", "/networks/" + quote(network["Name"])):
            docker.call("POST", "/networks/create", network)


def restore_tags(tags: Dict[str, List[Any]], removing: bool = True) -> None:
    """Each tag has its former image and its new one. A tag that someone has moved since stays."""
    docker = Docker()
    for reference, (former, new) in tags.items():
        if (docker.image(reference) or {}).get("Id") != new:
            continue
        if former and not docker.image(former):
            raise ValueError(f"the former image of {reference} has been removed: {former}")
        if former:
            _tag(docker, reference, former)
        elif removing:
            docker.call_unless((409,), "DELETE", f"/images/{reference}?noprune=1")


def restore(token: str, subject: Json, snapshot: Json, tags: Dict[str, List[Any]]) -> None:
    docker, touched = Docker(), _touched(token)
    found = selected(docker, subject)
    now = {_name(one): one for one in found["containers"] if touched is None or _name(one) in touched}
    former = {_name(one): one for one in snapshot["containers"] if touched is None or _name(one) in touched}
    kept = {name for name in now if name in former and _origin(now[name]) == _origin(former[name])}
    for name in sorted(set(now) - kept):
        if touched is not None and touched[name] != _origin(now[name]):
            raise ValueError(f"someone else has replaced the container {name} since; remove it to go on")
    for name, one in former.items():
        if name not in kept and not docker.image(one["Image"]):
            raise ValueError("the former image of {} has been removed: {}".format(name, one["Image"]))
    restore_tags(tags, removing=False)
    for name in reversed(list(now)):
        if name not in kept:
            _remove(docker, now[name]["Id"])
    _restore_networks(docker, snapshot["networks"], found["networks"])
    new_ids: Dict[str, str] = {}
    for name, one in former.items():
        new_ids[one["Id"]] = now[name]["Id"] if name in kept else _recreate(docker, one, new_ids)
    for one in former.values():
        _act(docker, new_ids[one["Id"]], "start" if one["State"]["Running"] else "stop")
    restore_tags(tags)


def release(tags: List[str]) -> None:
    """After an undo. Removing an image's only tag would remove the image."""
    docker = Docker()
    for reference in tags:
        if len((docker.image(reference) or {}).get("RepoTags", ())) > 1:
            docker.call("DELETE", f"/images/{reference}")


def restart_touched(token: str, names: List[str]) -> None:
    touched = _touched(token)
    act(
        "restart",
        [name for name in names if (touched is None or name in touched) and Docker().container(name)],
    )
