"""A task's arguments as Docker's API wants them, and how a container differs from them."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from jetprov.modules.docker._container_arguments import ContainerArguments, Healthcheck
from jetprov.modules.docker._container_options import bytes_of, device_of, nanoseconds_of, ports_of, ulimit_of
from jetprov.modules.docker._containers import Container
from jetprov.redaction import without_logins

# Where each argument is in what `docker inspect` prints.
_PLACES = {
    "command": "Config.Cmd",
    "entrypoint": "Config.Entrypoint",
    "env": "Config.Env",
    "labels": "Config.Labels",
    "user": "Config.User",
    "working_dir": "Config.WorkingDir",
    "hostname": "Config.Hostname",
    "tty": "Config.Tty",
    "interactive": "Config.OpenStdin",
    "healthcheck": "Config.Healthcheck",
    "stop_signal": "Config.StopSignal",
    "stop_timeout": "Config.StopTimeout",
    "groups": "HostConfig.GroupAdd",
    "init": "HostConfig.Init",
    "restart_policy": "HostConfig.RestartPolicy.Name",
    "restart_retries": "HostConfig.RestartPolicy.MaximumRetryCount",
    "runtime": "HostConfig.Runtime",
    "device_requests": "HostConfig.DeviceRequests",
    "devices": "HostConfig.Devices",
    "volumes": "HostConfig.Binds",
    "unnamed_volumes": "Config.Volumes",
    "mounts": "HostConfig.Mounts",
    "tmpfs": "HostConfig.Tmpfs",
    "read_only": "HostConfig.ReadonlyRootfs",
    "network_mode": "HostConfig.NetworkMode",
    "published_ports": "HostConfig.PortBindings",
    "etc_hosts": "HostConfig.ExtraHosts",
    "dns_servers": "HostConfig.Dns",
    "privileged": "HostConfig.Privileged",
    "capabilities": "HostConfig.CapAdd",
    "cap_drop": "HostConfig.CapDrop",
    "security_opts": "HostConfig.SecurityOpt",
    "ipc_mode": "HostConfig.IpcMode",
    "pid_mode": "HostConfig.PidMode",
    "shm_size": "HostConfig.ShmSize",
    "memory": "HostConfig.Memory",
    "cpus": "HostConfig.NanoCpus",
    "ulimits": "HostConfig.Ulimits",
    "log_driver": "HostConfig.LogConfig.Type",
    "log_options": "HostConfig.LogConfig.Config",
}
_ORDERED = ("command", "entrypoint", "dns_servers")
# The image or the engine adds to these, so a container always has more.
_NEVER_STRICT = ("labels", "unnamed_volumes", "healthcheck", "log_options", "security_opts")
# Their values may be secrets that nobody has told us of.
_SHOWN_BY_NAME = ("env", "log_options")


def _healthcheck(check: Healthcheck) -> dict[str, object]:
    times = {"Interval": check.interval, "Timeout": check.timeout, "StartPeriod": check.start_period}
    test = ["CMD-SHELL", check.test] if isinstance(check.test, str) else check.test
    values = {"Test": test, "Retries": check.retries} | {k: v and nanoseconds_of(v) for k, v in times.items()}
    return {key: value for key, value in values.items() if value}


def _bindings(ports: Sequence[str]) -> dict[str, list[dict[str, str]]]:
    bindings: dict[str, list[dict[str, str]]] = {}
    for port, binding in (pair for text in ports for pair in ports_of(text)):
        bindings.setdefault(port, []).append(binding)
    return bindings


_CONVERSIONS: dict[str, Any] = {
    "env": lambda env: [f"{name}={value}" for name, value in env.items()],
    "healthcheck": _healthcheck,
    "device_requests": lambda requests: [
        {"Driver": r.driver, "Count": r.count, "DeviceIDs": r.device_ids, "Capabilities": r.capabilities}
        for r in requests
    ],
    "devices": lambda devices: list(map(device_of, devices)),
    "volumes": lambda volumes: [volume for volume in volumes if ":" in volume],
    "unnamed_volumes": lambda volumes: {volume: {} for volume in volumes if ":" not in volume},
    "mounts": lambda mounts: [
        {"Type": m.type, "Source": m.source or "", "Target": m.target, "ReadOnly": m.read_only}
        for m in mounts
    ],
    "tmpfs": lambda mounts: dict(mount.partition(":")[::2] for mount in mounts),
    "published_ports": _bindings,
    "etc_hosts": lambda hosts: [f"{name}:{address}" for name, address in hosts.items()],
    "shm_size": bytes_of,
    "memory": bytes_of,
    "cpus": lambda cpus: round(cpus * 1e9),
    "ulimits": lambda limits: list(map(ulimit_of, limits)),
}


def _members(option: str, value: Any) -> set[str]:
    """A list or a mapping as a set of texts, without the differences that mean nothing."""
    if option == "published_ports":
        return {
            f"{(on['HostIp'] or '0.0.0.0')}:{on['HostPort']}:{port}"
            for port, bindings in value.items()
            for on in bindings or ()
        }
    if option == "mounts":
        unnamed = re.compile("[0-9a-f]{64}")
        return {
            f"{m['Type']}:{unnamed.sub('', m.get('Source', ''))}:{m['Target']}"
            + ":ro" * m.get("ReadOnly", False)
            for m in value
        }
    if isinstance(value, Mapping):
        return {f"{key}={one}" for key, one in value.items()}
    if option in ("capabilities", "cap_drop"):
        return {name.upper().removeprefix("CAP_") for name in value}
    return {
        json.dumps({key: part for key, part in one.items() if part}, sort_keys=True)
        if isinstance(one, Mapping)
        else one.removesuffix(":rw" if option == "volumes" else "")
        for one in value
    }


class Spec:
    def __init__(self, arguments: ContainerArguments, from_file: Mapping[str, str]) -> None:
        self._arguments = arguments
        given = vars(arguments) | {"unnamed_volumes": arguments.volumes}
        if arguments.env_file:
            given["env"] = {**from_file, **(arguments.env or {})}
        self._values = {
            option: _CONVERSIONS.get(option, lambda value: value)(given[option])
            for option in _PLACES
            if given[option] is not None
        }

    def body(self, image: str) -> dict[str, Any]:
        sections: dict[str, Any] = {"Config": {"Image": image}, "HostConfig": {}}
        for option, value in self._values.items():
            *parents, key = _PLACES[option].split(".")
            place = sections
            for parent in parents:
                place = place.setdefault(parent, {})
            place[key] = value
        if self.networks:
            sections["HostConfig"].setdefault("NetworkMode", next(iter(self.networks)))
        exposed: dict[str, object] = {port: {} for port in self._values.get("published_ports", ())}
        return {**sections["Config"], "ExposedPorts": exposed, "HostConfig": sections["HostConfig"]}

    @property
    def networks(self) -> dict[str, Any]:
        return {
            one.name: {
                "Aliases": one.aliases,
                "IPAMConfig": one.ipv4_address and {"IPv4Address": one.ipv4_address},
            }
            for one in self._arguments.networks or ()
        }

    def differences(self, container: Container, of_image: Sequence[str]) -> dict[str, tuple[object, object]]:
        """By argument: what the container has, and what it is to have. `of_image` is the image's `Env`."""
        found: dict[str, tuple[object, object]] = {}
        inspection = container.inspection
        for option, wanted in self._values.items():
            has: Any = inspection
            for key in _PLACES[option].split("."):
                has = (has or {}).get(key)
            if self._arguments.comparison(option.removeprefix("unnamed_")) == "ignore":
                continue
            if isinstance(wanted, list | dict) and option not in _ORDERED:
                members = _members(option, has or type(wanted)())
                found |= self._compare(option, members, _members(option, wanted), of_image)
            # An empty command or user leaves the image's in place. No restart policy is an empty one.
            elif (wanted or isinstance(wanted, int)) and (has or type(wanted)()) not in (
                wanted,
                "" if wanted == "no" else wanted,
            ):
                found[option] = (json.loads(without_logins(json.dumps(has))), wanted)
        if self._arguments.networks is not None and self._arguments.comparison("networks") != "ignore":
            joined = container.network_settings.get("Networks") or {}
            found |= self._compare("networks", _endpoints(joined), _endpoints(self.networks), ())
        return found

    def _compare(
        self, option: str, has: set[str], wanted: set[str], of_image: Sequence[str]
    ) -> dict[str, tuple[object, object]]:
        missing, extra = wanted - has, has - wanted
        unwanted = extra - set(of_image) if option == "env" else extra
        # Docker adds aliases, and jetprov the unnamed volumes of the container before.
        unwanted = {one for one in unwanted if not (" alias " in one or one.startswith("volume::"))}
        is_strict = self._arguments.comparison(option) == "strict" and option not in _NEVER_STRICT
        if not missing and not (is_strict and unwanted):
            return {}
        if option in _SHOWN_BY_NAME:
            old, new = ({one.partition("=")[0] for one in each} for each in (unwanted, missing))
            return {option: ([f"{name} (old)" for name in sorted(old)], sorted(new))}
        return {option: (sorted(unwanted), sorted(missing))}


def _endpoints(networks: Mapping[str, Any]) -> set[str]:
    found = set(networks)
    for name, endpoint in networks.items():
        found |= {f"{name} alias {alias}" for alias in endpoint.get("Aliases") or ()}
        if address := (endpoint.get("IPAMConfig") or {}).get("IPv4Address"):
            found.add(f"{name} at {address}")
    return found
