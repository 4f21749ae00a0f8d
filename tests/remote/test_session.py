"""The channel to a real agent, on this machine and in a scratch folder, and to programs that misbehave."""

import os
import sys
from contextlib import closing

import pytest

from jetprov.errors import JetprovError
from jetprov.facts.gather import gather
from jetprov.remote.connection import Connection
from jetprov.remote.content import Content
from jetprov.remote.reads import ReadText, Stat
from jetprov.remote.session import Session
from jetprov.remote.steps import Write
from jetprov.remote.writer import Writer
from jetprov.transport.connector import Connector
from jetprov.transport.link import LinkLost
from jetprov.transport.target import Privilege, Target

HERE = Target("here", "here", local=True, python=sys.executable)
GREETS = """
import os, struct, time
def send(body): os.write(1, struct.pack(">I", len(body)) + body)
send(b'{"is_root": false, "login": "a", "boot_id": "b", "python": "c"}')
os.read(0, 9999)
"""


@pytest.fixture
def connection():
    with Connector() as connector, closing(Connection(connector, HERE, Privilege.USER)) as opened:
        yield opened


def test_facts_take_one_round_trip(connection, monkeypatch):
    batches, exchange = [], connection.exchange
    monkeypatch.setattr(
        connection, "exchange", lambda requests: batches.append(requests) or exchange(requests)
    )
    assert gather(connection.reader(), is_root=False).system["kernel"] == os.uname().release
    assert len(batches) == 1


def test_absent_and_unreadable_are_different_answers_in_one_batch(connection, tmp_path):
    reader = connection.reader()
    absent, unreadable, present = (
        reader.ask(read) for read in (ReadText("/no/such"), ReadText("/"), Stat("/"))
    )
    assert (absent.value, present.value.kind) == (None, "directory")
    with pytest.raises(JetprovError, match="Is a directory"):
        unreadable.value  # noqa: B018


def test_a_read_that_blocks_ends_at_its_deadline_and_the_agent_goes_on(connection, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (answer,) = connection.exchange([ReadText(str(tmp_path / "pipe")).request() | {"timeout": 0.2}])
    assert "in time" in answer["error"]
    assert connection.reader().get(Stat("/"))


@pytest.mark.parametrize("edited", [b"shorter", b"the same length", b"longer than it was before", None])
def test_a_source_that_changes_during_a_run_never_reaches_its_place(connection, tmp_path, edited):
    source, target = tmp_path / "source", tmp_path / "board" / "target"
    source.write_bytes(b"as it was first")
    target.parent.mkdir()
    target.write_text("old")
    content = Content.of_file(source)
    source.unlink() if edited is None else source.write_bytes(edited)
    steps = [Write(str(target), content), Write(str(target.with_name("later")), Content.of("x"))]
    with pytest.raises(JetprovError, match="changed while it was being sent"):
        Writer(connection, lambda *_: None, lambda: None).perform(steps)
    assert [(path.name, path.read_text()) for path in target.parent.iterdir()] == [("target", "old")]
    assert connection.reader().get(Stat("/"))


@pytest.mark.parametrize(
    ("then", "cause"),
    [
        ("send(b'nonsense')", "cannot be understood: 'nonsense'"),
        ("send(b'[' * 100000)", "cannot be understood"),
        ("send(b'[]')", "0 answers came for 1"),
        ("os.write(1, b'\\xff' * 4)", "the limit is"),
        ("os.read(0, 1)", "silent for 3 s"),
        ("while True: send(b''); time.sleep(0.1)", "deadline"),
    ],
)
def test_a_board_that_misbehaves_is_unreachable_with_its_outcome_unknown(then, cause):
    with Connector() as connector:
        session = Session(connector.start(HERE, (GREETS + then).encode(), Privilege.USER), 3, lambda _: None)
        with pytest.raises(LinkLost, match="outcome unknown") as lost:
            session.exchange([{"verb": "stat", "timeout": 0.1}])
    assert cause in lost.value.message
