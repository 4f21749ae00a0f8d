"""Docker's short notations, as its API wants them."""

import re
from typing import Any

_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6}
_PORTS = re.compile(
    r"(?:(?:(\[[0-9a-fA-F:]+\]|[\d.]+):)?(\d+(?:-\d+)?|):)?(\d+(?:-\d+)?)(?:/(tcp|udp|sctp))?"
)
_HIGHEST_PORT = 65535


def bytes_of(text: str) -> int:
    if not (size := re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)i?b?", text.lower())):
        raise ValueError(f"'{text}' is not a size, such as 512M")
    return int(float(size[1]) * 1024 ** " kmgt".index(size[2] or " "))


def nanoseconds_of(text: str) -> int:
    if not re.fullmatch(r"(\d+(ms|us|[hms]))+", text):
        raise ValueError(f"'{text}' is not a duration, such as 1m30s")
    return round(sum(int(n) * _SECONDS[unit] for n, unit in re.findall(r"(\d+)(ms|us|[hms])", text)) * 1e9)


def _span(text: str) -> range:
    first, _, last = text.partition("-")
    if not int(first) <= int(last or first) <= _HIGHEST_PORT:
        raise ValueError(f"{text} is no port, and no range of ports")
    return range(int(first), int(last or first) + 1)


def ports_of(text: str) -> list[tuple[str, dict[str, str]]]:
    """Each port of the container, with where it is published."""
    if not (parts := _PORTS.fullmatch(text)):
        raise ValueError(f"'{text}' is not [[ADDRESS:]BOARD_PORT:]PORT[/PROTOCOL]")
    address, outer, inner, protocol = parts.groups("")
    ports = _span(inner)
    published = list(map(str, _span(outer))) if outer else [""] * len(ports)
    if len(ports) == 1:
        published = [outer]
    if len(published) != len(ports):
        raise ValueError(f"the two ranges in '{text}' differ in length")
    return [
        (f"{port}/{protocol or 'tcp'}", {"HostIp": address.strip("[]"), "HostPort": on})
        for port, on in zip(ports, published, strict=True)
    ]


def device_of(text: str) -> dict[str, str]:
    if not (parts := re.fullmatch(r"(/[^:]+)(?::(/[^:]+))?(?::([rwm]{1,3}))?", text)):
        raise ValueError(f"'{text}' is not /DEVICE[:/PATH][:rwm]")
    return {
        "PathOnHost": parts[1],
        "PathInContainer": parts[2] or parts[1],
        "CgroupPermissions": parts[3] or "rwm",
    }


def ulimit_of(text: str) -> dict[str, Any]:
    if not (parts := re.fullmatch(r"(\w+):(-?\d+)(?::(-?\d+))?", text)):
        raise ValueError(f"'{text}' is not NAME:SOFT[:HARD]")
    return {"Name": parts[1], "Soft": int(parts[2]), "Hard": int(parts[3] or parts[2])}


def variables_in(text: str) -> dict[str, str]:
    """Of an env file. As for `docker run --env-file`, quotes are part of a value."""
    lines = (line.lstrip() for line in text.removeprefix("\ufeff").splitlines())
    return dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))
