"""Sending only what differs, to a real agent on this machine."""

import random
import re
import subprocess
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetprov.agent import deltas
from jetprov.remote.agent_bundle import agent_program
from jetprov.remote.connection import Connection
from jetprov.remote.content import Content
from jetprov.remote.deltas import parts_of, smallest_piece
from jetprov.remote.steps import Remove, Run, Write
from jetprov.remote.writer import Writer
from jetprov.transport.connector import Connector
from jetprov.transport.pipe import Pipe
from jetprov.transport.target import Privilege
from tests.needs import program
from tests.remote.test_session import HERE

SIZE = 5 << 20


@pytest.fixture
def perform(tmp_path, monkeypatch):
    """Runs steps, and gives the bytes that crossed the link both ways."""
    counts, read, write = [], Pipe.read, Pipe.write
    monkeypatch.setattr(Pipe, "read", lambda pipe, size: counts.append(size) or read(pipe, size))
    monkeypatch.setattr(Pipe, "write", lambda pipe, data: counts.append(len(data)) or write(pipe, data))
    # The agent's own folder must not be this machine's.
    elsewhere = (
        f"import jetprov_agent.journal as j; j.home = lambda: {str(tmp_path / 'state')!r}\nmain = ".encode()
    )
    monkeypatch.setattr(
        "jetprov.remote.connection.agent_program",
        lambda limit: agent_program(limit).replace(b"\nmain = ", b"\n" + elsewhere),
    )
    with Connector() as connector, closing(Connection(connector, HERE, Privilege.USER)) as connection:

        def perform(*steps):
            counts.clear()
            Writer(connection, lambda *_: None, lambda: None).perform(steps)
            return sum(counts)

        yield perform


def edited(old, places, shift):
    """1% of it is new, and each edit moves what follows by `shift`."""
    chance, new, size = random.Random(f"{places} edits"), bytearray(old), len(old) // 100 // places
    for place in sorted(chance.sample(range(len(old) - size), places), reverse=True):
        new[place : place + size] = chance.randbytes(size + shift)
    return bytes(new)


def noise(size):
    return b"".join(random.Random(seed).randbytes(1 << 20) for seed in range(size >> 20))


@pytest.mark.parametrize("size", [SIZE, pytest.param(200 << 20, marks=pytest.mark.long)])
@pytest.mark.parametrize(("places", "shift"), [(1, 0), (200, 7)])
def test_a_small_change_costs_little_more_than_with_rsync(perform, tmp_path, size, places, shift):
    old, ours, theirs, source = noise(size), tmp_path / "ours", tmp_path / "theirs", tmp_path / "source"
    for path, data in (
        (ours, old),
        (theirs, old),
        (source, edited(old, places * size // (200 << 20) or 1, shift)),
    ):
        path.write_bytes(data)
    rsync = [program("rsync"), "--no-whole-file", "--ignore-times", "--stats", "--no-h", source, theirs]
    by_rsync = sum(map(int, re.findall(rb"Total bytes \w+: (\d+)", subprocess.check_output(rsync))))
    sent = perform(Write(str(ours), Content.of_file(source)))
    print(f"{sent} bytes, and {by_rsync} by rsync")
    assert ours.read_bytes() == source.read_bytes()
    assert sent < 1.5 * by_rsync
    for path in (ours, theirs, source):
        path.unlink()


@pytest.mark.parametrize("how", ["overwritten", "cut short", "removed"])
def test_an_old_file_that_changes_meanwhile_is_not_built_on(perform, tmp_path, how):
    path, new = tmp_path / "file", edited(noise(SIZE), 3, 1)
    path.write_bytes(noise(SIZE))
    spoil = {
        "overwritten": Run(["dd", "if=/dev/zero", f"of={path}", "count=1", "conv=notrunc"]),
        "cut short": Run(["truncate", "-s", "1M", str(path)]),
        "removed": Remove(str(path)),
    }
    once = Run(["mkdir", str(tmp_path / "once")])
    assert perform(once, spoil[how], Write(str(path), Content.of(new))) > SIZE
    assert path.read_bytes() == new


def test_a_cut_delta_goes_on_where_it_stopped_and_may_build_on_another_file(perform, tmp_path):
    fresh = random.Random("fresh").randbytes(SIZE // 2)
    new = Content.of(fresh + edited(noise(SIZE), 3, 1))
    (tmp_path / "old").write_bytes(noise(SIZE))
    (tmp_path / "state/incoming-1").mkdir(parents=True)
    (tmp_path / "state/incoming-1" / new.sha256).write_bytes(new.source[: len(fresh) + 12345])
    assert perform(Write(str(tmp_path / "new"), new, basis=str(tmp_path / "old"))) < SIZE / 20
    assert (tmp_path / "new").read_bytes() == new.source


STRETCHES = [noise(1 << 20)[:50_000], bytes(80_000), b"a line of text\n" * 3000, b"x", b"\1\2" * 700]
files = st.lists(st.sampled_from(STRETCHES), max_size=6).map(b"".join)


@settings(max_examples=50)
@given(files, files, st.integers(0, 100_000), st.integers(1000, 70_000))
def test_the_parts_always_make_the_new_file(old, new, start, read_size):
    chunks = [old[at : at + read_size] for at in range(0, len(old), read_size)]
    basis = b"".join(deltas.pieces(chunks, smallest_piece(len(new))))
    assert basis == b"".join(deltas.pieces([old], smallest_piece(len(new))))
    built = new[:start]
    for offset, size in parts_of(Content.of(new), basis, start):
        built += new[len(built) :][:size] if offset is None else old[offset : offset + size]
    assert built == new
