"""Which boards are alike in their facts, and how the others differ."""

from collections.abc import Mapping

from jetprov.report.model import Group, HostReport


def groups_of(hosts: Mapping[str, HostReport]) -> list[Group]:
    """The largest first. Boards that gave no facts are in none."""
    alike: dict[tuple[tuple[str, object], ...], list[str]] = {}
    for name, host in hosts.items():
        if host.facts:
            jetson = host.facts.get("jetson") or {"module": "not a Jetson"}
            alike.setdefault(tuple(item for item in jetson.items() if item[0] != "model"), []).append(name)
    ranked = sorted(alike.items(), key=lambda item: -len(item[1]))
    usual = dict(ranked[0][0]) if ranked else {}
    return [
        Group(hosts=names, differs={key: value for key, value in facts if usual.get(key) != value})
        for facts, names in ranked
    ]
