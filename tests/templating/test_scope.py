from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import InputError
from jetprov.parsing.yaml_loader import Text, parse_yaml, source_text
from jetprov.templating.scope import UNKNOWN, NotKnownYet, Scope, check_templates

VARIABLES = """\
l4t: 35.10
mode: 0644
names: [a, b]
repo: {origin: upstream, items: 3, nested: {x: 1}}
greeting: "hello {{ names[0] }}"
alias: "{{ absent }}"
holed: ["{{ absent }}"]
ping: "{{ pong }}"
pong: "{{ ping }}"
password: hunter2
nothing:
derived: "{{ facts.l4t }}"
"""
RESULTS = {
    "facts": UNKNOWN,
    "run": {"skipped": False, "changed": UNKNOWN},
    "done": {"changed": True, "rc": 0},
}


@pytest.fixture
def scope():
    return Scope(parse_yaml(VARIABLES, "vars.yml"), RESULTS)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ names }}", ["a", "b"]),
        ("{{ 1 + 1 }}", 2),
        ("{{ '[1]' }}", "[1]"),
        ("{{ 1 }}{{ 2 }}", "12"),
        ("{% if true %}{{ names }}{% endif %}", ["a", "b"]),
        ("r{{ l4t }} {{ 'r' ~ l4t }} {{ l4t | string }}", "r35.10 r35.10 35.10"),
        ("{{ greeting.upper().split() }}", ["HELLO", "A"]),
        ("{{ repo.origin }} {{ repo['items'] }} {{ repo.nested.items() | list }}", "upstream 3 [['x', 1]]"),
        ("{{ repo.nested.origin is defined }}", False),
        ("<{{ nothing }}{{ 'x' if false }}>", "<>"),
        ("{{ 80 }}\n", "80\n"),
        ("{{ absent.a.b | default('d') }}", "d"),
        ("{{ alias | default('d') }}", "d"),
        ("{{ 'a' if true else ping }}", "a"),
        ("{{ ['a', omit] }}", ["a"]),
        ("{{ omit }}", None),
        ("{% set all = [] %}{% for n in names %}{{ all.append(n) }}{% endfor %}{{ all | join }}", "ab"),
        ("{% macro m(a) %}<{{ a }}{{ l4t }}>{% endmacro %}{{ m(1) }}", "<135.10>"),
        ("{% raw %}{{ x }}\\{% endraw %}", "{{ x }}\\"),
        ("{{ names | map('upper') }}", ["A", "B"]),
        ("{{ l4t is version('35.4', '>') }}", True),
        ("{{ '35.4' is version('35.4.0', '==') }}", False),
        ("{{ 'abc' | int }}", 0),
        ("{{ ['' | default('d'), '' | default('d', true)] }}", ["", "d"]),
        (r"{{ 'R35 x' | regex_search('R(\d+)', '\1') }}", ["35"]),
        ("{{ 'a' | regex_search('b') }}", None),
        (r"{{ 'ab' | regex_replace('(a)(b)', '\2\1') }}", "ba"),
        (r"{{ 'a1 b2' | regex_findall('\d') }}", ["1", "2"]),
        ("{{ ['Yes', 'off', 1, 'x', none] | map('bool') }}", [True, False, True, False, False]),
        ("{{ names | ternary('some', 'none') }}", "some"),
        ("{{ [names | intersect(['b']), names | difference(['b']), names | union(['c', 'a'])] }}",
         [["b"], ["a"], ["a", "b", "c"]]),
        ("{{ (repo | combine({'nested': {'y': 2}})).nested }}", {"y": 2}),
        ("{{ (repo | combine({'nested': {'y': 2}}, recursive=true)).nested }}", {"x": 1, "y": 2}),
        ("{{ {'a': [1]} | combine({'a': [2]}, list_merge='append') }}", {"a": [1, 2]}),
        ("{{ repo.nested | dict2items }}", [{"key": "x", "value": 1}]),
        ("{{ repo.nested | dict2items | items2dict }}", {"x": 1}),
        ("{{ [1, [2, [3]], none] | flatten }}", [1, 2, 3]),
        ("{{ repo.nested | to_nice_json }}", '{\n    "x": 1\n}'),
        ("{{ names | to_json | from_json }}", ["a", "b"]),
        ("{{ names | to_yaml }}", "[a, b]\n"),
        ("{{ 'é' | b64encode | b64decode }}", "é"),
        ("{{ 'a b' | ansible.builtin.quote }}", "'a b'"),
        ("{{ '/a/b.so' | dirname }} {{ '/a/b.so' | basename | splitext | first }}", "/a b"),
        ("{{ [done is changed, done is succeeded] }}", [True, True]),
        ("{{ [done is failed, run is skipped] }}", [False, False]),
        ("{{ ['ab' is match('b'), 'ab' is search('b'), 'ab' is regex('B', ignorecase=true)] }}",
         [False, True, True]),
    ],
)  # fmt: skip
def test_templates(scope, template, expected):
    result = scope.render(Text(template))
    assert result == expected
    assert isinstance(result, bool) == isinstance(expected, bool)


@given(st.text("{}%# a1+\n'"))
def test_what_a_board_says_is_never_evaluated(said):
    scope = Scope({"out": {"stdout": said}, "copy": Text("{{ out.stdout }}")})
    once = scope.render(Text("{{ copy }}"))
    assert type(once) is str
    assert once == scope.render(once) == scope.render([said])[0] == said


JINJA_WORDS = "{{ }} {% %} if endif for in names l4t | . ( ) [ ] 1 / 0 ' int omit"


@given(st.lists(st.sampled_from(JINJA_WORDS.split())))
def test_any_template_gives_a_value_or_an_input_error(words):
    try:
        result = Scope(parse_yaml(VARIABLES, "f")).render(Text("{{ " + " ".join(words) + " }}"))
    except InputError:
        return
    assert result is None or isinstance(result, str | int | float | list)


def test_layers_are_live_and_later_ones_win(scope):
    registered = {}
    child = scope.child(registered)
    registered["names"] = ["z"]
    assert (child.get("greeting"), scope.get("greeting")) == ("hello z", "hello a")
    assert (scope.get("absent", 5), "absent" in scope, "nothing" in scope) == (5, False, True)


def test_a_template_cannot_change_a_variable(scope):
    scope.render(Text("{{ names.append('c') }}"))
    assert scope.get("names") == ["a", "b"]


def test_rendered_values_point_at_their_definition(scope):
    task = "{a: '{{ mode }}', b: '{{ repo.origin }}', c: '{{ password }}', d: '{{ names }}', e: '{{ l4t }}'}"
    rendered = scope.render(parse_yaml(task, "site.yml"))
    assert [rendered.value_origin(key).line for key in "abcde"] == [2, 4, 10, 3, 1]
    assert [source_text(rendered[key]) for key in "ae"] == ["0644", "35.10"]
    assert rendered.key_origin("a").source == "site.yml"


@pytest.mark.parametrize(
    ("template", "where", "words"),
    [
        ("{{ nmes }}", "site.yml:1", "Did you mean 'names'?"),
        ("a {{ repo.orign }}", "site.yml:1", "Did you mean 'origin'?"),
        ("{{ [absent] | to_json }}", "site.yml:1", "'absent' is undefined"),
        ("a {{ [absent] }}", "site.yml:1", "'absent' is undefined"),
        ("{{ absent | bool }}", "site.yml:1", "'absent' is undefined"),
        ("{{ absent | mandatory('set it') }}", "site.yml:1", "set it"),
        ("{{ alias }}", "vars.yml:6", "'absent' is undefined"),
        ("{{ holed | default([]) }}", "vars.yml:7", "'absent' is undefined"),
        ("{{ ping }}", "vars.yml:8", "ping -> pong -> ping"),
        ("{% if false %}{{ 1 | lowr }}{% endif %}", "site.yml:1", "Did you mean 'lower'?"),
        ("{{ 1 is defind }}", "site.yml:1", "Did you mean 'defined'?"),
        ("{{ a b }}", "site.yml:1", "syntax error"),
        ("a{{ omit }}", "site.yml:1", "whole value"),
        ("{{ names.__class__ }}", "site.yml:1", "unsafe"),
        ("a {{ repo.items }}", "site.yml:1", "is a method"),
        ("{{ lookup.__globals__ }}", "site.yml:1", "unsafe"),
        ("{{ password > mode }}", "site.yml:1", "'str' and 'int'\nMake text a number"),
        ("{{ names.index(password) }}", "site.yml:1", "cannot evaluate"),
        ("{{ password | from_json }}", "site.yml:1", "cannot evaluate"),
        ("{{ password.x }}", "site.yml:1", "which is text"),
    ],
)
def test_errors_name_the_place_and_no_value(scope, template, where, words):
    with pytest.raises(InputError) as caught:
        scope.render(parse_yaml(f'"{template}"', "site.yml"))
    assert str(caught.value).startswith(where + ":")
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_an_error_in_a_block_of_text_names_its_own_line():
    with pytest.raises(InputError) as caught:
        check_templates(parse_yaml("a: |\n  one\n  {{ two | nope }}\n", "f"))
    assert caught.value.origin.line == 3


def test_a_long_chain_of_variables_is_an_error_and_no_crash():
    with pytest.raises(InputError, match="too deeply"):
        Scope({f"v{n}": Text(f"{{{{ v{n + 1} }}}}") for n in range(2000)}).get("v0")


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ([], True),
        ([True, "'a' in names", "{{ mode == 420 }}"], True),
        (["absent is defined", "absent > 1"], False),
        (["false and facts.l4t"], False),
        (["run.skipped"], False),
        ([r"'a\nb'.split('\n') | length == 2"], True),
    ],
)
def test_conditions(scope, conditions, expected):
    assert scope.test([Text(one) if isinstance(one, str) else one for one in conditions]) is expected


@pytest.mark.parametrize("condition", [Text("password"), Text("names"), Text("nothing"), "true"])
def test_a_condition_must_be_boolean(scope, condition):
    with pytest.raises(InputError, match="not true or false"):
        scope.test([condition])


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("facts is defined", "facts"),
        ("facts.l4t | default('x') == 'x'", "facts"),
        ("derived is defined", "facts"),
        ("run.changed is defined", "run"),
        ("run.get('changed') is none", "run"),
        ("run is changed", "run"),
        ("run | to_json == ''", "run"),
        ("[run] | selectattr('changed') | list == []", "run"),
        ("run", "run"),
    ],
)
def test_what_is_not_known_yet_is_never_guessed(scope, expression, name):
    with pytest.raises(NotKnownYet) as in_condition:
        scope.test([Text(expression)])
    with pytest.raises(NotKnownYet) as in_template:
        scope.render(Text(f"a {{{{ {expression} }}}}"))
    assert in_condition.value.name == in_template.value.name == name


def test_flags(scope):
    values = [True, Text("{{ 'no' }}"), Text("{{ 'Yes' }}"), Text("{{ omit }}")]
    assert [scope.flag(value) for value in values] == [True, False, True, False]
    with pytest.raises(InputError, match="gives text"):
        scope.flag(Text("{{ password }}"))


def test_lookups(tmp_path, monkeypatch):
    monkeypatch.setenv("BOARD", "{{ 1 }}")
    (tmp_path / "files").mkdir()
    (tmp_path / "files/key").write_text("{{ 2 }}\n")
    scope = Scope({"ansible_search_path": [str(tmp_path)]})
    template = "{{ [lookup('env', 'BOARD'), lookup('env', 'NO_BOARD'), query('file', 'key')] }}"
    assert scope.render(Text(template)) == ["{{ 1 }}", "", ["{{ 2 }}"]]
    with pytest.raises(InputError, match="cannot find the file 'other'"):
        scope.render(Text("{{ lookup('file', 'other') }}"))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ names }}\n", "['a', 'b']\n"),
        ("no newline", "no newline"),
        ("{% for n in names %}\n  {{ n }}\n{% endfor %}\n", "  a\n  b\n"),
        ("{% if true %}a{% endif %}\n", "a\n"),
        ("a\r\n{{ 'b\\n' }}\r\n", "a\nb\n"),
        ("{% for n in names %}{% include 'part.j2' %}{% endfor %}", "a35.10b35.10"),
        ("# {{ ansible_managed }}", "# Ansible managed"),
    ],
)
def test_template_files(scope, tmp_path, source, expected):
    (tmp_path / "part.j2").write_text("{{ n }}{{ l4t }}\n")
    (tmp_path / "main.j2").write_bytes(source.encode())
    assert scope.render_file(tmp_path / "main.j2") == expected


@pytest.mark.parametrize(
    "mistake", ["{{ absent }}", "{{ 1 | nope }}", "{% if %}", "{% include 'no' %}", "{{ 1 / 0 }}"]
)
def test_an_error_in_a_template_file_names_that_file(scope, tmp_path, mistake):
    (tmp_path / "part.j2").write_text(f"one\n{{{{ l4t }}}}\n{mistake}\n")
    (tmp_path / "main.j2").write_text("{% include 'part.j2' %}")
    with pytest.raises(InputError) as caught:
        scope.render_file(tmp_path / "main.j2")
    assert str(caught.value.origin) == f"{tmp_path}/part.j2:3"


def test_threads_share_a_scope(scope):
    def greet(number):
        return scope.child({"names": [number]}).get("greeting")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(greet, range(400))) == [f"hello {number}" for number in range(400)]
