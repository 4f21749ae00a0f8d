"""Docker's API, reached through the board's `docker` command, so that its context and rights apply."""

import base64
import http.client
import json
import os
import socket
import subprocess
from typing import Any, Dict, List, Tuple

Json = Dict[str, Any]

HUB = "docker.io"
_HUB_LOGIN = "https://index.docker.io/v1/"
_START = "Start it first, with the 'systemd' module. If it does not start, see 'journalctl -u docker'."


class Unavailable(OSError):
    def __init__(self, message: str, remedy: str) -> None:
        super().__init__(message)
        self.remedy = remedy


class Refused(OSError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(" ".join(message.split()))
        self.status = status


def require_running() -> None:
    """Any question would make systemd start a stopped Docker, and its containers with it."""
    said = subprocess.getoutput("systemctl is-active docker.socket docker.service").split()
    if said in (["active", "inactive"], ["active", "failed"]) and "DOCKER_HOST" not in os.environ:
        raise Unavailable("Docker is not running", _START)


class Docker:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                self._proxy = subprocess.Popen(
                    ["docker", "system", "dial-stdio"],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.PIPE,
                )
            except FileNotFoundError:
                raise Unavailable("Docker is not installed", "Install it first, with 'apt'.") from None
        self._http = http.client.HTTPConnection("docker")
        self._http.sock, self._http.auto_open = ours, 0

    def call(self, method: str, path: str, body: Any = None, login: Any = None) -> Any:
        headers = {"Content-Type": "application/json"}
        if login:
            headers["X-Registry-Auth"] = base64.urlsafe_b64encode(json.dumps(login).encode()).decode()
        try:
            self._http.request(method, path, None if body is None else json.dumps(body), headers)
            response = self._http.getresponse()
            text = response.read().decode("utf-8", "replace")
        except (OSError, http.client.HTTPException):
            raise self._lost() from None
        if response.status >= 400:
            raise Refused(response.status, json.loads(text)["message"] if text.startswith("{") else text)
        return json.loads(text) if text else None

    def call_unless(self, statuses: Tuple[int, ...], method: str, path: str, body: Any = None) -> Any:
        """None when Docker answers with one of these."""
        try:
            return self.call(method, path, body)
        except Refused as refusal:
            if refusal.status not in statuses:
                raise
        return None

    def image(self, name: str) -> Any:
        return self.call_unless((404,), "GET", f"/images/{name}/json")

    def container(self, name: str) -> Any:
        """Docker would also take the name for the start of an id."""
        found = self.call_unless((404,), "GET", f"/containers/{name}/json")
        return found if found and name in (found["Id"], found["Name"][1:]) else None

    def _lost(self) -> Unavailable:
        self._http.close()
        said = " ".join(self._proxy.communicate()[1].decode("utf-8", "replace").split())
        if "permission denied" in said:
            return Unavailable("this user may not use Docker", "Add 'become: true'.")
        return Unavailable(f"Docker is not running, or does not answer ({said})", _START)


def split_reference(reference: str) -> Tuple[str, str]:
    """An image's repository, and its digest or else its tag."""
    name, _, digest = reference.partition("@")
    repository, colon, tag = name.rpartition(":")
    if not colon or "/" in tag:
        repository, tag = name, "latest"
    return repository, digest or tag


def registry_of(reference: str) -> str:
    first, slash, _ = reference.partition("/")
    return first if slash and ("." in first or ":" in first or first == "localhost") else HUB


def _host(address: str) -> str:
    host = address.split("://")[-1].partition("/")[0]
    return HUB if host in ("index.docker.io", "registry-1.docker.io") else host


def settings_path() -> str:
    return os.path.join(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")


def stored_login(registry: str) -> Dict[str, str]:
    """What `docker login` has kept for this user. Empty when there is nothing."""
    try:
        with open(settings_path(), encoding="utf-8-sig") as file:
            settings = json.load(file)
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise ValueError(f"{settings_path()} is not JSON: {error}") from None
    host = _host(registry)
    helper = settings.get("credHelpers", {}).get(host) or settings.get("credsStore")
    if helper:
        server = _HUB_LOGIN if host == HUB else host
        pipe = subprocess.PIPE
        asked = subprocess.run([f"docker-credential-{helper}", "get"], input=server.encode(), stdout=pipe)
        if asked.returncode:
            return {}
        kept = json.loads(asked.stdout.decode())
        if kept["Username"] == "<token>":
            return {"identitytoken": kept["Secret"]}
        return {"username": kept["Username"], "password": kept["Secret"]}
    for address, entry in settings.get("auths", {}).items():
        if _host(address) == host and entry.get("identitytoken"):
            return {"identitytoken": entry["identitytoken"]}
        if _host(address) == host and entry.get("auth"):
            username, _, password = base64.b64decode(entry["auth"]).decode().partition(":")
            return {"username": username, "password": password}
    return {}


def archived_images(tar: Any) -> List[Json]:
    """In a tar file that `docker save` wrote: each image's tags, configuration and layers' members."""
    try:
        entries = json.loads(tar.extractfile("manifest.json").read().decode())
        return [
            {
                "tags": one["RepoTags"] or [],
                "config": tar.extractfile(one["Config"]).read(),
                "layers": one["Layers"],
            }
            for one in entries
        ]
    except (KeyError, TypeError, AttributeError, ValueError):
        raise ValueError("it has no manifest.json as 'docker save' writes it") from None


def full_name(reference: str) -> str:
    """One spelling for `ubuntu` and `docker.io/library/ubuntu:latest`."""
    repository, version = split_reference(reference)
    registry = registry_of(reference)
    path = repository[len(registry) + 1 :] if repository.startswith(registry + "/") else repository
    if _host(registry) == HUB and "/" not in path:
        path = "library/" + path
    return "{}/{}{}{}".format(_host(registry), path, "@" if ":" in version else ":", version)
