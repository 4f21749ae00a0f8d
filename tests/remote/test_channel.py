"""What makes the channel small and quick must not make it wrong."""

import ast
import hashlib
import os
import sys
import time
from contextlib import closing
from importlib import resources

import pytest

from jetprov.agent import digests
from jetprov.errors import InputError
from jetprov.remote.agent_bundle import agent_program, without_prose
from jetprov.remote.connection import Connection
from jetprov.remote.content import Content
from jetprov.remote.reader import addressed
from jetprov.remote.reads import Query, ReadBytes, Stat
from jetprov.remote.session import Session
from jetprov.remote.steps import Run, Write
from jetprov.transport.bandwidth import parse_bandwidth
from jetprov.transport.connector import Connector
from jetprov.transport.link import LinkLost
from jetprov.transport.target import Privilege, Target
from tests.remote.test_session import GREETS

HERE = Target("here", "here", local=True, python=sys.executable)


@pytest.fixture(scope="module")
def connection():
    with Connector() as connector, closing(Connection(connector, HERE, Privilege.USER)) as opened:
        yield opened


def code_of(source):
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body[0] = ast.Pass()
    return ast.dump(tree)


def test_the_agent_loses_only_its_prose():
    for file in resources.files("jetprov.agent").iterdir():
        if file.name.endswith(".py"):
            source = file.read_text()
            assert ast.dump(ast.parse(without_prose(source))) == code_of(source), file.name


@pytest.mark.parametrize(
    ("reply", "cause"),
    [("zlib.compress(bytes(65 << 20), 1)", "unpacks to too much"), ("b'garbage'", "cannot be understood")],
)
def test_a_packed_reply_is_not_trusted(reply, cause):
    program = f"{GREETS}import zlib; send(b'\\0' + {reply}); os.read(0, 1)".encode()
    with Connector() as connector:
        session = Session(connector.start(HERE, program, Privilege.USER), 30, lambda _: None)
        with pytest.raises(LinkLost, match=cause):
            session.exchange([{"verb": "stat", "timeout": 1}])


def test_guesses_cannot_push_a_reply_past_its_limit(connection, tmp_path):
    (tmp_path / "large").write_bytes(bytes(2 << 20))
    guesses = [addressed(ReadBytes(f"{tmp_path}/large", (2 << 20) + n).request(), None) for n in range(40)]
    (answer,) = connection.read_with([addressed(Stat("/").request(), None)], guesses)
    assert answer["value"]["kind"] == "directory"


def test_programs_that_may_overlap_do_and_keep_their_own_answers(connection, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = connection.overlapping_reader()
    programs = [["cat", str(pipe)], ["no-such-program"], ["sh", "-c", f"echo met > {pipe}; exit 3"]]
    replies = [reader.ask(Query(argv, timeout=20)) for argv in programs]
    assert [(reply.value.code, reply.value.stdout) for reply in replies] == [(0, "met\n"), (127, ""), (3, "")]


@pytest.mark.long
def test_a_board_that_is_too_busy_to_take_a_file_does_not_count_as_silent(tmp_path):
    steps = [Run(["sleep", "4"]), Write(f"{tmp_path}/large", Content.of(bytes(3 << 20)))]
    with Connector() as connector:
        link = connector.start(HERE, agent_program(2), Privilege.USER)
        requests = [addressed(step.request(), None) for step in steps]
        answers = Session(link, 2, lambda _: None).exchange(requests, steps[1].content.chunks())
    assert answers[1] == {"value": None}


def test_a_remembered_hash_does_not_outlive_an_edit_that_keeps_size_and_mtime(tmp_path):
    (path := tmp_path / "large").write_bytes(bytes(2 << 20))
    time.sleep(0.1)
    before, status = digests.sha256(str(path)), path.stat()
    with path.open("r+b", buffering=0) as file:
        assert digests.recall(file.fileno()) == before
        file.write(b"1")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert digests.sha256(str(path)) == hashlib.sha256(path.read_bytes()).hexdigest() != before


def test_a_bandwidth_is_read_as_rsync_reads_it():
    assert [parse_bandwidth(text) / 1024 for text in ("200", "200k", " 1.5M", "2 MB/s")] == [
        200,
        200,
        1536,
        2048,
    ]
    for text in ("", "0", "1", "-5M", "fast", "5Mbit", "5Mb", "100B", "nan"):
        with pytest.raises(InputError, match="not a usable rate"):
            parse_bandwidth(text)
