import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import InputError, Origin, each_error
from jetprov.inventory.host_names import expand_hosts
from jetprov.inventory.loader import load_inventory

FLEET = """\
all:
  hosts:
    bench.lab:2222:
  children:
    cameras:
      hosts:
        cam-[01:04]:
      children:
        no:
          hosts: {cam-04: , oslo: }
    orin:
      hosts: {cam-02: , cam-01: , rover: }
    spare:
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "hosts"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    return load_inventory(write(tmp_path_factory.mktemp("fleet"), {"hosts": FLEET}))


def test_hosts_and_groups(fleet):
    assert fleet.hosts == ["bench.lab", "cam-01", "cam-02", "cam-03", "cam-04", "oslo", "rover"]
    assert fleet.groups["all"] == fleet.hosts
    assert fleet.groups["ungrouped"] == ["bench.lab"]
    assert fleet.variables("oslo")["group_names"] == ["cameras", "no"]
    assert fleet.variables("bench.lab") == {
        "ansible_port": 2222,
        "inventory_hostname": "bench.lab",
        "inventory_hostname_short": "bench",
        "group_names": ["ungrouped"],
        "groups": fleet.groups,
        "inventory_dir": str(fleet.path.parent),
        "inventory_file": str(fleet.path),
    }


@pytest.mark.parametrize(
    ("entry", "names", "port"),
    [
        ("jet-[08:12:2]", "jet-08 jet-10 jet-12", None),
        ("jet-[9:10]:22", "jet-9 jet-10", 22),
        ("nx-[a:b][0:1]", "nx-a0 nx-a1 nx-b0 nx-b1", None),
        ("fd00::1", "fd00::1", None),
        ("[fd00::1]:22", "fd00::1", 22),
    ],
)
def test_host_entries(entry, names, port):
    assert expand_hosts(entry, None) == (names.split(), port)


@given(st.integers(0, 99), st.integers(0, 99), st.integers(1, 9))
def test_a_range_is_inclusive_and_padded(first, length, step):
    names, _ = expand_hosts(f"n[{first:03}:{first + length:03}:{step}]", None)
    assert [int(name[1:]) for name in names] == list(range(first, first + length + 1, step))
    assert {len(name) for name in names} == {4}


@pytest.mark.parametrize(
    ("pattern", "hosts"),
    [
        ("orin", "cam-02 cam-01 rover"),
        ("rover, no", "rover cam-04 oslo"),
        ("rover:oslo", "rover oslo"),
        ("cameras:&orin", "cam-01 cam-02"),
        ("!cameras:orin", "rover"),
        ("all, ! cameras", "bench.lab rover"),
        ("!cameras", "bench.lab rover"),
        ("cam-0*:!cam-0[13]*", "cam-02 cam-04"),
        ("~(?:ro|os).{1,3}$", "oslo rover"),
        ("cameras[0:1]", "cam-01 cam-02"),
        ("cameras[3:]:orin[-1]", "cam-04 oslo rover"),
        ("spare", ""),
    ],
)
def test_patterns(fleet, pattern, hosts):
    assert fleet.select(pattern) == hosts.split()


@given(
    st.lists(st.sampled_from(["cameras", "orin", "&no", "&orin", "!cam-01", "!no"]), min_size=1), st.data()
)
def test_the_order_of_terms_does_not_change_who_is_selected(fleet, terms, data):
    shuffled = data.draw(st.permutations(terms))
    assert sorted(fleet.select(":".join(terms))) == sorted(fleet.select(",".join(shuffled)))


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("camras", "Did you mean 'cameras'?"),
        ("all:!rovr", "Did you mean 'rover'?"),
        ("x*", "no host or group matches"),
        ("orin[3]", "selects no host"),
        ("~(", "not a regular expression"),
        (" , ", "empty"),
    ],
)
def test_bad_patterns(fleet, pattern, words):
    with pytest.raises(InputError) as caught:
        fleet.select(pattern, Origin("--limit"))
    assert str(caught.value).startswith("--limit: ")
    assert words in str(caught.value)


def test_each_source_of_variables_beats_those_before_it(tmp_path):
    def level(number):
        return "{" + ", ".join(f"v{index}: {number}" for index in range(number, 13)) + "}"

    inventory = f"""
    all: {{vars: {level(0)}}}
    z: {{vars: {level(2)}, children: {{child: {{vars: {level(3)}, hosts: {{cam: {level(10)}}}}}}}}}
    a: {{vars: {level(1)}, hosts: cam}}
    """
    files = {
        "hosts": inventory,
        "group_vars/all": level(4),
        "play/group_vars/all.yaml": level(5),
        "group_vars/z/1.yml": level(6),
        "group_vars/z/2/deep.json": level(7),
        "group_vars/z/notes.md": "not: [yaml",
        "group_vars/child.yml": level(8),
        "play/group_vars/a.yml": level(9),
        "host_vars/cam.yml": level(11),
        "play/host_vars/cam/main.yml": level(12),
    }
    variables = load_inventory(write(tmp_path, files), tmp_path / "play").variables("cam")
    assert [variables[f"v{index}"] for index in range(13)] == list(range(13))


def test_mappings_are_replaced_and_priority_orders_siblings(tmp_path):
    text = "a: {hosts: h, vars: {m: {x: 1}, ansible_group_priority: 2}}\nb: {hosts: h, vars: {m: {y: 2}}}"
    assert load_inventory(write(tmp_path, {"hosts": text})).variables("h")["m"] == {"x": 1}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 0, "empty"),
        ("- hosts: all", 0, "looks like a playbook"),
        ("all:\n  host:\n    a:", 2, "Did you mean 'hosts'?"),
        ("all:\n  ansible_user: me", 2, "indent this under"),
        ("all:\n  hosts:\n  - a", 2, "no dash"),
        ("all:\n  hosts:\n    a: 10.0.0.1", 3, "must be a mapping"),
        ("all:\n  hosts:\n    a:\n    vars: {x: 1}", 4, "among the hosts"),
        ("all:\n  hosts:\n    a[3:1]:", 3, "not a range"),
        ("all:\n  hosts:\n    a[1-3]:", 3, "not a range"),
        ("all:\n  hosts:\n    a[01:100]:", 3, "differ in width"),
        ("all:\n  hosts:\n    a[1:3:", 3, "brackets"),
        ("all:\n  hosts:\n    a:ssh:", 3, "port"),
        ("all:\n  hosts:\n    a[0:999][0:999]:", 3, "more than 100,000"),
        ("a:\n  children:\n    a:", 3, "a -> a"),
    ],
)
def test_a_bad_inventory_names_its_line_and_cause(tmp_path, text, line, words):
    with pytest.raises(InputError) as caught:
        load_inventory(write(tmp_path, {"hosts": text}))
    assert words in str(caught.value)
    assert caught.value.origin.line == line


def test_mistakes_in_several_files_are_reported_together(tmp_path):
    files = {"hosts": "all: {hosts: cam, var: }", "group_vars/all.yml": "- a", "host_vars/cam": "a: b: c"}
    with pytest.raises(InputError) as caught:
        load_inventory(write(tmp_path, files))
    assert [error.origin.source for error in each_error(caught.value)] == [
        str(tmp_path / name) for name in files
    ]


def test_ten_thousand_hosts(tmp_path):
    racks = "".join(f"r{n}: {{hosts: {{'cam-{n}-[00:99]': }}, vars: {{rack: {n}}}}}\n" for n in range(100))
    inventory = load_inventory(write(tmp_path, {"hosts": racks}))
    assert sum(inventory.variables(host)["rack"] for host in inventory.select("cam-*")) == 100 * sum(
        range(100)
    )
