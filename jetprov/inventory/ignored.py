"""Variables that steer Ansible's connection, and that jetprov has no use for."""

import re
from collections.abc import Iterable

from jetprov.errors import Origin
from jetprov.inventory.settings import Notice
from jetprov.language.values import Map

_IGNORED = re.compile(
    r"ansible_(executable|shell_(type|executable)|(become|sudo)_(exe|flags)|remote_tmp|(ssh_)?pipelining"
    r"|(ssh_)?host_key_checking|ssh_(args|executable|retries|timeout|transfer_method)|(scp|sftp)_\w+)"
)


def ignored_variables(definitions: Iterable[Map]) -> list[Notice]:
    """Each once, where it is first defined."""
    places: dict[object, Origin | None] = {}
    for variables in definitions:
        places |= {name: variables.key_origin(name) for name in variables if name not in places}
    return [
        Notice("ignored-setting", f"'{name}' is ignored", origin)
        for name, origin in places.items()
        if origin and _IGNORED.fullmatch(str(name))
    ]
