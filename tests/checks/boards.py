"""Reads a lab board as the engine does, and gives it services."""

import shlex
from contextlib import closing, contextmanager

from jetprov.remote.connection import Connection
from jetprov.transport.connector import Connector
from jetprov.transport.target import Privilege, Target

FOREVER = "exec sleep infinity"


@contextmanager
def connected(lab, privilege=Privilege.ROOT):
    host, args = lab.hosts[0], ("-F", str(lab.ssh_config), "-o", "IdentityAgent=none")
    target = Target(host, host, ssh_args=args, become_password=lab.password)
    with Connector() as connector, closing(Connection(connector, target, privilege)) as connection:
        yield connection


def unit(name, script=FOREVER, *settings):
    """Shell text that installs t-NAME.service, which runs /opt/app/NAME."""
    lines = [
        "[Unit]",
        "StartLimitIntervalSec=0",
        "[Service]",
        f"ExecStart=/bin/sh /opt/app/{name}",
        *settings,
    ]
    text = "\n".join([*lines, "[Install]", "WantedBy=multi-user.target"])
    return f"{program(name, script)}echo {shlex.quote(text)} > /etc/systemd/system/t-{name}.service\n"


def program(name, script):
    return f"echo {shlex.quote(script)} > /opt/app/{name}\n"


START_ALL = "cd /etc/systemd/system && systemctl enable --now t-*[!@].service\n"
REMOVE_ALL = """
systemctl stop 't-*'; rm -rf /etc/systemd/system/t-* /etc/systemd/system/*.wants/t-*
systemctl daemon-reload; systemctl reset-failed
"""
