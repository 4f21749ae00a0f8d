import copy

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import InputError, Origin
from jetprov.parsing import yaml_loader
from jetprov.parsing.yaml_loader import Text, load_yaml, origin_of, parse_yaml, source_text

DOCUMENT = """\
base: &base {user: nvidia, port: 22}
cam:
  <<: *base
  port: 2222
  locked: yes
  script: |
    one

    two
  list:
    - a
    - off
"""

words = st.text("abc XYZ019.:#-'\"é", max_size=8).map(str.strip)
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | words,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(words, inner, max_size=4),
    max_leaves=12,
)


@given(documents, st.booleans())
def test_reads_what_pyyaml_writes(document, flow):
    assert parse_yaml(yaml.safe_dump(document, default_flow_style=flow), "f") == document


@given(st.text("a1 \n\t:-[]{}&*!|>'\"#<?%,.", max_size=30))
def test_any_text_gives_a_value_or_an_error_with_a_line(text):
    try:
        parse_yaml(text, "f")
    except InputError as error:
        line = error.origin.line
    else:
        line = 1
    assert 1 <= line <= text.count("\n") + 1


def test_values_know_where_they_are():
    cam = parse_yaml(DOCUMENT, "f")["cam"]
    assert cam == {
        "user": "nvidia",
        "port": 2222,
        "locked": True,
        "script": "one\n\ntwo\n",
        "list": ["a", False],
    }
    assert cam.key_origin("user") == Origin("f", 1, 14)
    assert origin_of(cam["port"]) == Origin("f", 4, 9)
    assert cam.value_origin("locked") == Origin("f", 5, 11)
    assert cam["list"].item_origin(1) == Origin("f", 12, 7)
    assert origin_of(copy.deepcopy(cam)["port"]) == Origin("f", 4, 9)


def test_the_first_merged_mapping_wins():
    assert parse_yaml("- &a {x: a}\n- &b {x: b, y: b}\n- <<: [*a, *b]", "f")[2] == {"x": "a", "y": "b"}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("35.10", 35.1),
        ("0644", 0o644),
        ("2_19", 219),
        *[(text, text) for text in ("35.4.1", "08", "0o644", "1e3", "1:30", "2024-01-15", "y", "=")],
    ],
)
def test_scalars_keep_their_source_text(written, value):
    scalar = parse_yaml(f"v: {written}", "f")["v"]
    assert (scalar, source_text(scalar)) == (value, written)


def test_unsafe_text_is_plain():
    document = parse_yaml("a: !unsafe '{{ x }}'\nb: !unsafe ['{{ x }}']\nc: '{{ x }}'", "f")
    assert [type(value) for value in (document["a"], document["b"][0], document["c"])] == [str, str, Text]


@pytest.mark.parametrize("ending", ["\r\n", " \t\n", "  \r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_how_a_file_was_saved_makes_no_difference(tmp_path, start, ending):
    (tmp_path / "f").write_bytes((start + DOCUMENT.replace("\n", ending)).encode())
    document = load_yaml(tmp_path / "f")
    expected, blanks = parse_yaml(DOCUMENT, "f"), ending.rstrip("\r\n")
    # Within a block, the blanks are part of the text.
    expected["cam"]["script"] = f"one{blanks}\n\ntwo{blanks}\n"
    assert document == expected
    assert document["cam"].key_origin("list").line == 10


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("a:\n\tb: 1", 2, "a tab indents"),
        ("a:\xa01\nb: 2", 1, "no-break space"),
        ("a:\n\xa0\xa0b: 2", 2, "no-break space"),
        ("```yaml\na: 1\n```", 1, "Markdown fence"),
        ("a: 1\nb: 2\na: 3", 3, "on lines 1 and 3"),
        ("a: 1\nb: caf\xe9".encode("latin-1"), 2, "not UTF-8"),
        ("a: 1".encode("utf-16")[:-1], 1, "not UTF-8"),
        ("a: 1\nb: \x00", 2, "U+0000"),
        (BOMB, 7, "aliases expand"),
        (DEEP_ALIASES, 63, "nested more than"),
        ("[" * 500, 1, "nested more than"),
        ("[" * 200_000, 1, "nest"),
        ("a: &a [*a]", 1, "no anchor"),
        ("a: !vault |\n  6162", 1, "starts with $ANSIBLE_VAULT"),
        ("$ANSIBLE_VAULT;1.1;AES256\n6162", 1, "damaged"),
        ("a: !!python/name:os.system", 1, "unknown YAML tag"),
        ("a: {{ b }}", 1, "Put quotes around"),
        ("a: 1\nb: {{ c }}/d", 2, "Put quotes around"),
        ("a: 'open\nb: 1\nc: 2", 1, "not valid YAML"),
        ("a: 1\n---\nb: 2", 3, "second YAML document"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_names_its_line_and_cause(tmp_path, content, line, words):
    (tmp_path / "f").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError) as caught:
        load_yaml(tmp_path / "f")
    assert words in str(caught.value)
    assert caught.value.origin.line == line


def test_missing_and_oversized_files(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load_yaml(tmp_path / "f")
    (tmp_path / "f").write_bytes(b"#" * (yaml_loader.MAX_FILE_BYTES + 1))
    with pytest.raises(InputError, match="larger than 16 MiB"):
        load_yaml(tmp_path / "f")
