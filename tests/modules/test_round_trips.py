"""A file that is as it should be costs one round trip and few bytes, whatever its size.

The agent runs on this machine, and only reads in a scratch folder.
"""

import json
import sys
from contextlib import closing

import pytest

from jetprov.modules.contract import Module, Situation, Sources
from jetprov.registry import on_demand
from jetprov.remote.connection import Connection
from jetprov.remote.content import LocalFiles
from jetprov.remote.reader import Reader
from jetprov.transport.connector import Connector
from jetprov.transport.target import Privilege, Target

TEXT = "".join(f"key{number}=value\n" for number in range(20_000))
TASKS = {
    "lineinfile": {"regexp": "^key7=", "line": "key7=value", "mode": "u+r"},
    "blockinfile": {"state": "absent"},
    "replace": {"regexp": "absent"},
    "copy": {"src": "conf"},
    "template": {"src": "conf"},
    "stat": {},
    "file": {"state": "file"},
}


@pytest.fixture(scope="module")
def connection():
    here = Target("here", "here", local=True, python=sys.executable)
    with Connector() as connector, closing(Connection(connector, here, Privilege.USER)) as opened:
        yield opened


@pytest.mark.parametrize("name", TASKS)
def test_a_converged_file(connection, tmp_path, name):
    (tmp_path / "conf").write_text(TEXT)
    trips = []

    def exchange(requests):
        answers = connection.exchange(requests)
        trips.append(len(json.dumps([requests, answers]).replace(str(tmp_path), "")))
        return answers

    kind = on_demand("jetprov.modules", Module)[name]
    sources = Sources(LocalFiles(), [tmp_path], lambda _: TEXT, lambda _: None, str, tmp_path)
    module = kind(kind.Arguments(dest=str(tmp_path / "conf"), **TASKS[name]), sources)
    situation = Situation(None, "", may_reboot=False, wants_text=True)
    assert not module.diff(module.observe(Reader(exchange, None), situation), situation).steps
    assert len(trips) == 1
    assert trips[0] < 1000
