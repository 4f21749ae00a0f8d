import pytest

from jetprov.errors import InputError
from jetprov.inventory.extra_vars import parse_extra_vars
from jetprov.templating.scope import Scope


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["v=35.10 on=true"], {"v": "35.10", "on": "true"}),
        (["a='two words' b=\"it's\" c=x=y d="], {"a": "two words", "b": "it's", "c": "x=y", "d": ""}),
        (["a={{ 1 + 1 }}"], {"a": 2}),
        (['{"a": [1], "b":true}'], {"a": [1], "b": True}),
        (["a: x=y"], {"a": "x=y"}),
        (["a=1 b=1", "a=2"], {"a": "2", "b": "1"}),
    ],
)
def test_forms(values, expected):
    assert Scope().render(parse_extra_vars(values)) == expected


def test_a_file(tmp_path):
    (tmp_path / "vars.yml").write_text("a: 1")
    assert parse_extra_vars([f"@{tmp_path}/vars.yml"]) == {"a": 1}


@pytest.mark.parametrize("value", ["password=open hunter2", "[hunter2]", "{a: hunter2", "@absent.yml"])
def test_a_bad_value_is_refused_without_showing_it(value):
    with pytest.raises(InputError) as caught:
        parse_extra_vars([value])
    assert "hunter2" not in str(caught.value)
