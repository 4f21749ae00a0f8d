"""Text edits and symbolic modes, as pure functions."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jetprov.agent.editing import edited
from jetprov.errors import InputError
from jetprov.modules.files.lineinfile import LineArguments
from jetprov.modules.util.file_modes import adjusted
from jetprov.parsing.arguments import validate
from jetprov.parsing.yaml_loader import parse_yaml

BLOCK = {"kind": "block", "begin": "# BEGIN", "end": "# END", "block": "p\nq"}
LINES = st.lists(st.binary(max_size=8).filter(lambda line: not {10, 13} & set(line)), min_size=1, max_size=6)


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        (b"a=1\r\nb=2\r\n", {"kind": "line", "line": "a=1"}, b"a=1\r\nb=2\r\n"),
        (b"a=1\r\nb=2", {"kind": "line", "line": "c=3"}, b"a=1\r\nb=2\r\nc=3\r\n"),
        (b"a=1\r\n", {"kind": "line", "regexp": "=(.*)$", "line": r"\1\1", "backrefs": True}, b"11\r\n"),
        (b"a=1\r\nb=2\n", {"kind": "line", "regexp": "^a", "line": "a=2"}, b"a=2\r\nb=2\n"),
        (b"a", {"kind": "line", "line": "b", "insertafter": "a"}, b"a\nb\n"),
        (b"a\x0cb\n\xff\n", {"kind": "no_line", "line": "a"}, b"a\x0cb\n\xff\n"),
        (b"a\r\n", BLOCK, b"a\r\n# BEGIN\r\np\r\nq\r\n# END\r\n"),
        (b"a\nb\nc\n", BLOCK | {"insertafter": r"(?m)a\nb"}, b"a\nb\n# BEGIN\np\nq\n# END\nc\n"),
        (b"a\r\nb\r\n", {"kind": "replace", "regexp": "a$", "replace": "c"}, b"c\r\nb\r\n"),
        (b"a\r\nb\r\n", {"kind": "replace", "regexp": r"\r$", "replace": ""}, b"a\nb\n"),
        (b"\xe9\n", {"kind": "replace", "regexp": "é", "replace": "è", "encoding": "latin-1"}, b"\xe8\n"),
    ],
)
def test_an_edit_keeps_line_ends_and_foreign_bytes(before, edit, after):
    assert edited(before, edit)[0] == after


@given(LINES, st.sampled_from([b"\n", b"\r\n"]), st.sampled_from([None, "BOF", "[a-z]"]))
def test_adding_is_idempotent_and_removing_gives_back_the_same_bytes(lines, end, anchor):
    original = b"".join(line + end for line in lines)
    line = {"kind": "line", "line": "a new setting"}
    for adding, removing in ((line, line | {"kind": "no_line"}), (BLOCK, BLOCK | {"block": ""})):
        added, _ = edited(original, adding | {"insertbefore": anchor})
        assert added != original
        assert edited(added, adding)[0] == added
        assert edited(added, removing)[0] == original


CLAUSES = st.from_regex(r"[ugoa]{0,2}([-+=]([ugo]|[rwxXst]{0,3})){1,2}", fullmatch=True)


@settings(max_examples=60)
@given(st.integers(0, 0o7777), st.lists(CLAUSES, min_size=1, max_size=3).map(",".join))
def test_a_symbolic_mode_does_what_chmod_does(tmp_path_factory, start, symbolic):
    path = tmp_path_factory.getbasetemp() / "chmod"
    path.touch()
    path.chmod(start)
    subprocess.run(["chmod", "--quiet", "--", symbolic, path], umask=0o027, capture_output=True)
    assert adjusted(start, symbolic, is_folder=False, umask=0o027) == os.stat(path).st_mode & 0o7777


def mode_of(written):
    task = parse_yaml(f"{{path: /x, line: y, mode: {written}}}", "play.yml")
    return validate(LineArguments, task, origin=None, what="lineinfile").mode


def test_a_mode_is_octal_or_symbolic_and_never_decimal():
    assert [mode_of(one) for one in ("0644", "'644'", "0o644", "u+x")] == [0o644, 0o644, 0o644, "u+x"]
    for written, cause in (("644", 'write "0644"'), ("rw-r--r--", "u=rw,go=r"), ("preserve", "octal")):
        with pytest.raises(InputError, match=cause):
            mode_of(written)
