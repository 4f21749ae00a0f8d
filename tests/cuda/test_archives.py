import contextlib
import io
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.cuda import archives
from jetprov.errors import JetprovError


def tar_of(members, mode="w"):
    """Members are a name, a type, and the content or the link's target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, kind, content in members:
            info = tarfile.TarInfo(name)
            info.type = kind
            info.size, info.linkname = (len(content), "") if kind == tarfile.REGTYPE else (0, content)
            archive.addfile(info, io.BytesIO(content.encode()))
    return packed.getvalue()


def unpacked(data, folder):
    (folder / "archive").write_bytes(data)
    (folder / "out").mkdir()
    archives.unpack(folder / "archive", folder / "out")
    return folder / "out"


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz", "w:bz2"])
def test_files_and_links_come_out(tmp_path, mode):
    members = [
        ("./l/a.1", tarfile.REGTYPE, "text"),
        ("l/a", tarfile.SYMTYPE, "a.1"),
        ("b", tarfile.LNKTYPE, "l/a.1"),
    ]
    out = unpacked(tar_of(members, mode), tmp_path)
    assert [(out / name).read_text() for name in ("l/a", "b")] == ["text", "text"]


NAMES = st.lists(st.sampled_from(["a", "b", "..", ".", "kept"]), min_size=1, max_size=3).map("/".join)


@given(
    st.lists(st.tuples(NAMES, st.sampled_from([tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE]), NAMES))
)
def test_nothing_is_written_outside_the_folder_and_no_link_leads_there(members):
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch).resolve()
        folder = top / "1" / "2"
        folder.mkdir(parents=True)
        (folder / "kept").write_text("kept")
        with contextlib.suppress(JetprovError):
            out = unpacked(tar_of(members), folder)
            assert all(path.resolve().is_relative_to(out) for path in out.rglob("*"))
        outside = {path.name for path in top.rglob("*") if not path.is_relative_to(folder / "out")}
        assert outside == {"1", "2", "kept", "archive"}
        assert (folder / "kept").read_text() == "kept"


def test_a_link_is_never_made_through_another(tmp_path):
    members = [("up", tarfile.SYMTYPE, ".."), ("up/planted", tarfile.SYMTYPE, "x")]
    with pytest.raises(JetprovError):
        unpacked(tar_of(members), tmp_path)
    assert not (tmp_path / "planted").is_symlink()


def test_absolute_names_are_refused(tmp_path):
    with pytest.raises(JetprovError, match="points outside"):
        unpacked(tar_of([(str(tmp_path / "planted"), tarfile.REGTYPE, "x")]), tmp_path)


def test_a_bomb_is_refused_before_it_is_written(tmp_path):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros", bytes(80 << 20))
    with pytest.raises(JetprovError, match="unpacks to more than"):
        unpacked(packed.getvalue(), tmp_path)
    assert not list((tmp_path / "out").iterdir())


def test_a_zip_method_that_cannot_be_bounded_is_refused(tmp_path):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("zeros", bytes(100))
    with pytest.raises(JetprovError, match="another method"):
        unpacked(packed.getvalue(), tmp_path)


@pytest.mark.parametrize("kind", [tarfile.LNKTYPE, tarfile.SYMTYPE])
def test_links_that_become_copies_count(tmp_path, kind):
    members = [("d/a", tarfile.REGTYPE, "a" * (1 << 20)), *((f"l{n}", kind, "d/a") for n in range(80))]
    with pytest.raises(JetprovError, match="unpacks to more than"):
        unpacked(tar_of(members, "w:gz"), tmp_path)


@given(st.sampled_from(["w", "w:gz", "w:xz"]), st.floats(0, 0.99))
def test_a_cut_archive_is_an_error(mode, share):
    data = tar_of([(name, tarfile.REGTYPE, name * 600) for name in "abc"], mode)
    with tempfile.TemporaryDirectory() as scratch, pytest.raises(JetprovError, match="cannot unpack"):
        unpacked(data[: int(len(data.rstrip(b"\0")) * share)], Path(scratch))
