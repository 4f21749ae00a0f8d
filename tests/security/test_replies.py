"""What a board says is bounded and validated, and chooses no path on the controller."""

import base64
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import ReportedError, UnreadableOutput
from jetprov.modules.files.fetch import place_below
from jetprov.remote.answers import require_sound
from jetprov.remote.file_reads import Listing, Locate, ReadPiece, Status, WhoAmI
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Tree

AWKWARD = st.lists(st.sampled_from(["..", ".", "/", "a", "~", "//"]), max_size=6).map("".join)


@given(st.none() | AWKWARD, AWKWARD)
def test_neither_a_host_name_nor_a_source_leads_out_of_the_folder(host, src):
    try:
        place = place_below(Path("/kept"), host, src)
    except ReportedError:
        return
    own = ("/", "kept") if host is None else ("/", "kept", host)
    assert place.parts[: len(own)] == own
    assert len(place.parts) > len(own)
    assert ".." not in place.parts


def test_an_ordinary_source_lands_where_ansible_puts_it():
    assert place_below(Path("/kept"), "cam-1", "/etc/../var/x") == Path("/kept/cam-1/var/x")
    assert place_below(Path("/kept"), None, "/var/x") == Path("/kept/x")


@pytest.mark.parametrize(
    ("read", "value"),
    [
        (ReadPiece("/x", 0, 2), base64.b64encode(b"abc").decode()),
        (ReadPiece("/x", 0, 2), None),
        (Locate("/x"), {"path": "/x", "found": {"kind": "file"}}),
        (Status("/x"), {"path": 1}),
        (Listing("/x"), [None]),
        (WhoAmI(), "root"),
    ],
)
def test_an_answer_of_the_wrong_shape_or_length_is_an_error(read, value):
    with pytest.raises(UnreadableOutput):
        Reader(lambda _: [{"value": value}], None).get(read)


RUN = {"verb": "run", "check": True}
FAILED = {"code": 1, "stdout": "", "stderr": "", "timed_out": False}


@pytest.mark.parametrize(
    ("request_", "answer"),
    [
        ({"verb": "write"}, {}),
        ({"verb": "write"}, {"error": None}),
        ({"verb": "write"}, {"error": "x", "errno": "13"}),
        ({"verb": "write"}, {"error": "x", "outcome": FAILED}),
        (RUN, {"value": None}),
        (RUN, {"value": FAILED}),
        (RUN, {"error": "x", "outcome": 1}),
        ({"verb": "replay"}, {"error": "x", "step": "reboot", "index": 0}),
        ({"verb": "replay"}, {"error": "x", "step": {"verb": "reboot"}}),
        ({"verb": "replay", "start": 3}, {"error": "x", "step": {"verb": "reboot"}, "index": 2}),
        ({"verb": "replay"}, {"error": "x", "outcome": FAILED, "step": {"verb": "run"}, "index": 0}),
    ],
)
def test_an_answer_that_no_agent_gives_is_not_acted_on(request_, answer):
    with pytest.raises(UnreadableOutput):
        require_sound(request_, answer)


@pytest.mark.parametrize("name", ["../x", "/etc/shadow", "a/../../x"])
def test_a_name_in_a_tree_cannot_lead_out_of_it(name):
    info = {"kind": "file", "mode": 0, "uid": 0, "gid": 0, "size": 0, "target": None, "sha256": None}
    assert Reader(lambda _: [{"value": {"a/b..c": info}}], None).get(Tree("/x"))
    with pytest.raises(UnreadableOutput):
        Reader(lambda _: [{"value": {name: info}}], None).get(Tree("/x"))
