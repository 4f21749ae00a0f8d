"""No member of an archive lands outside `dest`, and a broken archive is refused whole."""

import io
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.modules.files._archive_members import Member, Selection, selected
from jetprov.modules.onboard import unpacking


def tar(path, *members, mode="w"):
    """Each member is a name, a type and a link's target."""
    with tarfile.open(path, mode) as archive:
        for name, kind, target in members:
            info = tarfile.TarInfo(name)
            info.type, info.linkname, info.size = kind, target, 600 * (kind == tarfile.REGTYPE)
            archive.addfile(info, io.BytesIO(b"x" * info.size))
    return path


def names(path, **selection):
    members = [Member.model_validate(one) for one in unpacking.listing(str(path))]
    return list(selected(members, Selection(**selection)))


def file(name):
    return name, tarfile.REGTYPE, ""


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([file("a/../../b")], "points outside"),
        ([("out", tarfile.SYMTYPE, "/etc"), file("out/passwd")], "lies below"),
        ([file("out/passwd"), ("./out", tarfile.SYMTYPE, "/etc")], "lies below"),
        ([("shadow", tarfile.LNKTYPE, "/etc/shadow")], "hard link to something outside"),
        ([(".", tarfile.SYMTYPE, "/etc")], "neither a file"),
        ([("disk", tarfile.BLKTYPE, "")], "neither a file"),
    ],
)
def test_a_member_that_leads_out_refuses_the_archive(tmp_path, members, cause):
    with pytest.raises(ValueError, match=cause):
        names(tar(tmp_path / "a.tar", *members))


def test_a_zip_is_held_to_the_same_and_a_leading_slash_is_dropped(tmp_path):
    assert names(tar(tmp_path / "a.tar", file("/etc/passwd"))) == ["etc/passwd"]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../up", "x")
    with pytest.raises(ValueError, match="points outside"):
        names(tmp_path / "a.zip")


NAMES = st.lists(st.sampled_from(["a", "b", ".", "..", ""]), min_size=1, max_size=4).map("/".join)


@given(
    st.lists(st.tuples(NAMES, st.sampled_from(["file", "folder", "link", "hard"]), NAMES), max_size=4),
    st.integers(0, 2),
)
def test_whatever_is_accepted_lies_inside_and_below_no_link(written, stripped):
    members = [Member(name=n, kind=k, target=t, mode=0, size=0, mtime=0) for n, k, t in written]
    try:
        chosen = selected(members, Selection(stripped=stripped))
    except ValueError:
        return
    links = tuple(f"{name}/" for name, (_, member) in chosen.items() if member.kind == "link")
    for name in filter(None, chosen):
        assert set(name.split("/")) <= {"a", "b"}
        assert not name.startswith(links)


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_an_archive_that_is_cut_anywhere_is_refused(tmp_path, mode):
    whole = tar(tmp_path / "whole", file("a"), file("b"), mode=mode).read_bytes()
    assert names(tmp_path / "whole") == ["a", "b"]
    for length in range(0, min(len(whole), 3073), 128 if mode == "w" else 5):
        (tmp_path / "cut").write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"cut short|ended before|end of data|neither a zip"):
            names(tmp_path / "cut")


def test_a_listing_in_parts_is_the_whole_listing(tmp_path):
    path = str(tar(tmp_path / "a.tar", file("a"), file("b"), file("c")))
    assert unpacking.listing(path, 0, 2) + unpacking.listing(path, 2, 4) == unpacking.listing(path)


def test_an_archive_past_the_limits_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="more than"):
        names(tar(tmp_path / "a.tar", file("a"), file("b")))
