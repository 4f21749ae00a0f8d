import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import InputError, each_error
from jetprov.inventory.extra_vars import parse_extra_vars
from jetprov.inventory.loader import load_inventory
from jetprov.playbook.typos import check_near_misses, meant_name

KNOWN = [
    f"jetson_{name}"
    for name in ("power_mode", "clocks", "l4t", "kernel", "packages", "libraries", "gates", "extra_gates")
]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("jetson_powermode", "jetson_power_mode"),
        ("jetson_clock", "jetson_clocks"),
        ("jetson_library", "jetson_libraries"),
        ("Jetson_L4T", "jetson_l4t"),
        ("jetson_l4t_version", "jetson_l4t"),
        ("jetson-clocks", "jetson_clocks"),
        ("jeston_clocks", "jetson_clocks"),
        ("jetson_gates_extra", "jetson_extra_gates"),
        *[(f"jetson_{own}", None) for own in ("user", "ip", "model", "name", "packages_extra", "clocks")],
    ],
)
def test_what_is_a_near_miss(name, meant):
    assert meant_name(name, KNOWN) == meant


@given(st.sampled_from(KNOWN), st.data())
def test_any_single_slip_is_caught(name, data):
    at = data.draw(st.integers(0, len(name) - 2))
    before, (one, other), after = name[:at], name[at : at + 2], name[at + 2 :]
    middle = data.draw(st.sampled_from([other, other + one, "z" + other, one + "z" + other]))
    assert meant_name(before + middle + after, KNOWN) == name


@pytest.fixture
def check(load, tmp_path):
    def check(task="command: x", files=None, extra=()):
        files = {"hosts.yml": "all:\n  hosts:\n    cam:\n      jetson_clock: true"} | (files or {})
        playbook = load(f"- hosts: all\n  tasks:\n  - {task}", files)
        check_near_misses(KNOWN, load_inventory(tmp_path / "hosts.yml"), playbook, parse_extra_vars(extra))

    return check


def test_near_misses_are_found_wherever_they_are_defined(check):
    files = {
        "group_vars/all.yml": "jetson_user: me\njetson_powermode: MAXN",
        "roles/app/defaults/main.yml": "jetson_kernal: x",
        "roles/app/tasks/main.yml": "- {name: jetson_clock, command: echo jetson_clock}",
    }
    with pytest.raises(InputError) as caught:
        check("import_role: {name: app}", files, ["jetson_l4=35.4.1"])
    found = {
        (error.origin.source.rpartition("/")[2], error.origin.line) for error in each_error(caught.value)
    }
    assert found == {("hosts.yml", 4), ("all.yml", 2), ("main.yml", 1), ("--extra-vars", 0)}
    assert "Did you mean 'jetson_clocks'?" in str(caught.value)


@pytest.mark.parametrize(
    ("task", "files"),
    [
        ("command: echo {{ jetson_clock }}", {}),
        ("{command: x, when: jetson_clock}", {}),
        ("{command: x, loop: ['{{ jetson_clock }}']}", {}),
        ("{command: x, register: jetson_clock}", {}),
        ("command: x", {"host_vars/cam": "mine: '{{ jetson_clock }}'"}),
        ("command: x", {"templates/deep/unit": "{% if jetson_clock %}{% endif %}"}),
        ("template: {src: conf/unit}", {"conf/unit": "{{ jetson_clock }}"}),
    ],
)
def test_a_name_in_use_is_the_users_own(check, task, files):
    with pytest.raises(InputError):
        check()
    check(task, files)
