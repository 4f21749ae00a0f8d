"""Root does not follow a user's link to what is not that user's: in a change, in a race, or in an undo."""

import json
import os
import pwd

import pytest

from jetprov.agent import backups, paths
from jetprov.agent.serve import perform

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="the rule is for root")
USER = pwd.getpwnam("nobody")


@pytest.fixture
def home(tmp_path):
    """A user's folder, beside one of root's with a file in it."""
    for name in ("home/cache", "system"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("home", "home/cache"):
        os.chown(tmp_path / name, USER.pw_uid, USER.pw_gid)
    (tmp_path / "system/secret").write_text("root's")
    return tmp_path / "home"


def users_link(path, target):
    path.symlink_to(target)
    os.lchown(path, USER.pw_uid, USER.pw_gid)


def swap(folder):
    folder.rename(folder.with_name("moved"))
    users_link(folder, "../system")


def system(home):
    found = {path.name: (path.lstat(), path.read_text()) for path in (home.parent / "system").iterdir()}
    return json.dumps({name: [s.st_mode, s.st_uid, s.st_mtime, text] for name, (s, text) in found.items()})


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("secret", {"verb": "write"}),
        ("secret", {"verb": "attributes", "uid": USER.pw_uid}),
        ("secret", {"verb": "touch", "times": [1, 1]}),
        ("secret", {"verb": "remove"}),
        ("secret", {"verb": "link", "target": "anything"}),
        ("secret", {"verb": "resolve", "to_write": True}),
        ("secret", {"verb": "read", "to_write": True, "limit": 100}),
        ("secret", {"verb": "locate", "edit": {"kind": "line", "line": "x"}}),
        ("new", {"verb": "mkdir", "uid": USER.pw_uid}),
    ],
    ids=lambda value: value["verb"] if isinstance(value, dict) else value,
)
def test_no_verb_goes_through_a_folder_that_has_become_a_link(home, name, asked):
    before = system(home)
    swap(home / "cache")
    with pytest.raises(paths.UnsafeLink, match="does not own"):
        perform({"path": str(home / "cache" / name), **asked}, [b"new"])
    assert system(home) == before


def test_a_swap_in_the_middle_of_a_write_leads_nowhere(home):
    def arriving():
        yield b"one"
        swap(home / "cache")
        yield b"two"

    before = system(home)
    perform({"verb": "write", "path": str(home / "cache/secret"), "uid": USER.pw_uid}, arriving())
    assert (system(home), (home / "moved/secret").read_text()) == (before, "onetwo")


def test_a_link_in_the_place_of_the_file_is_not_edited_or_given_away(home):
    before, path = system(home), home / ".bashrc"
    users_link(path, "../system/secret")
    with pytest.raises(paths.UnsafeLink):
        perform({"verb": "locate", "path": str(path), "follow": True})
    with pytest.raises(paths.Refusal, match="replaced by a link"):
        perform({"verb": "attributes", "path": str(path), "uid": USER.pw_uid})
    perform({"verb": "touch", "path": str(path), "times": [1, 1]})
    assert system(home) == before


@pytest.mark.parametrize("kind", ["absent", "file", "folder"])
def test_an_undo_neither_restores_nor_removes_through_a_link(home, tmp_path, kind):
    before, path = system(home), home / "cache/secret"
    {"absent": lambda: None, "file": path.touch, "folder": path.mkdir}[kind]()
    step = {"path": str(path), "with_contents": True, "intended": None}
    undo = backups.take(step, str(tmp_path / "saved"))
    swap(home / "cache")
    with pytest.raises(paths.UnsafeLink, match="replaced by a link"):
        backups.restore(undo)
    with pytest.raises(paths.UnsafeLink):
        backups.take(step, str(tmp_path / "saved again"))
    assert system(home) == before


def test_roots_links_and_a_users_links_to_their_own_are_followed(home, tmp_path):
    (tmp_path / "lib").symlink_to("system")
    (tmp_path / "run").symlink_to(tmp_path / "home/../lib")
    users_link(home / "data", home / "cache")
    for path in (tmp_path / "run/new", home / "data/new"):
        perform({"verb": "write", "path": str(path)}, [b"new"])
    assert (tmp_path / "system/new").read_text() == (home / "cache/new").read_text() == "new"


def test_a_loop_of_links_is_an_error_that_names_the_path(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError, match=r"Too many levels.*loop"):
        paths.real(str(tmp_path / "loop/file"))
