"""Caches and bundles on the controller, and `jetprov cache inspect`."""

import contextlib
import json
import shutil
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inventory.lab.make_payload import make_cache
from jetprov.cuda import bundles
from jetprov.cuda.cache_reading import read_cache
from jetprov.cuda.compute_cache import Damaged, Index, UnknownFormat, entry_files, parse_entry, parse_index
from jetprov.cuda.drivers import Driver
from jetprov.errors import JetprovError
from jetprov.modules.jetson.compute_cache._sources import CacheSource
from jetprov.remote.content import LocalFiles
from tests.cuda.payloads import gpu_library, rules
from tests.driving import jetprov

ALPHA, BETA, GAMMA = "5611e68ad39cf397", "dd9b64620ea20246", "888e6209ca1a9bd4"
OLD, NEW = "Jul  7 202612:14:08", "Feb 27 202617:21:19"
DRIVER = Driver(sm=90, cuda=(13, 0), stamp=OLD, sha256="0" * 64)
WRITTEN = {
    "three": [(ALPHA, OLD), (BETA, OLD), (GAMMA, OLD)],
    "two-drivers": [(ALPHA, OLD), (BETA, OLD), (GAMMA, OLD), ("63af4c83a5c4cebe", NEW)],
    "evicted": [(GAMMA, OLD), (ALPHA, OLD)],
    "rdc": [("6c385d088a07c975", OLD), ("60faf7b9c382f4f8", OLD)],
    "stamp-580": [("2c3393f4ad5c8b83", OLD)],
    "stamp-595": [("559999c3e71a5060", NEW)],
    "jit-disabled": [],
}


@pytest.mark.parametrize("name", WRITTEN)
def test_a_real_drivers_caches(real, name):
    folder = real / "caches" / name
    reading = read_cache(folder)
    assert [(entry.name, entry.stamp) for entry in reading.entries] == WRITTEN[name]
    assert all(entry.sm == 90 and len(entry.kernels) == 1 for entry in reading.entries)
    assert all(finding.severity == "info" for finding in reading.findings)
    if reading.entries:
        rebuilt = Index(0x41, {int(entry.name, 16): entry.size - 28 for entry in reading.entries})
        assert (folder / "index").read_bytes().startswith(rebuilt.to_bytes())


def test_entries_are_traced_to_their_libraries(real):
    libraries = ["libalpha.so", "libbeta_lz4.so", "libcuda120.so", "libsuffix.so"]
    result = jetprov("cache", "inspect", "../caches/three", *libraries, "--json", cwd=real / "elf").expect(0)
    entries = result.report["entries"]
    assert [entry["libraries"] for entry in entries] == [["libalpha.so"], ["libbeta_lz4.so"], []]
    assert "gamma_kernel" in entries[2]["kernels"][0]
    text = jetprov("cache", "inspect", "../caches/rdc", "librdc.so", cwd=real / "elf").expect(0).stdout
    assert text.count("librdc.so") == 2


def test_only_the_boards_drivers_entries_are_deployed(real):
    source = CacheSource(real / "caches" / "two-drivers", LocalFiles())
    cargo = source.cargo_for(lambda: DRIVER.model_copy(update={"stamp": NEW}))
    assert (list(cargo.entries), cargo.findings) == (["6/3/af4c83a5c4cebe"], ())
    (stale,) = source.cargo_for(lambda: DRIVER.model_copy(update={"sm": 87})).findings
    assert "stale: the board has sm_87" in stale.message
    assert "is for sm_90" in stale.message

    def no_gpu():
        raise JetprovError("cannot ask the CUDA driver")

    assert [finding.rule for finding in source.cargo_for(no_gpu).findings] == ["cache-unchecked"]


def test_damage_and_a_missing_index_are_findings(real, tmp_path):
    cache = shutil.copytree(real / "caches" / "three", tmp_path / "cache")
    (cache / "index").unlink()
    (cache / "5/6" / ALPHA[2:]).write_bytes(b"A\0\0\0")
    reading = read_cache(cache)
    assert [finding.rule for finding in reading.findings] == ["cache-entry-damaged", "cache-index-invalid"]
    assert len(reading.entries) == 2


def test_an_unknown_format_falls_back_on_verdicts(tmp_path):
    (entry,) = entry_files(make_cache(tmp_path / "cache", ("k",), version=7)).values()
    entry.write_bytes(entry.read_bytes() + b"more")
    library = gpu_library(tmp_path, "slow", ptx=72)
    result = jetprov("cache", "inspect", tmp_path / "cache", library, "--target", "sm_87", "--json").expect(3)
    assert rules(result.report) == ["cache-format-unknown", "gpu-code-jit"]
    assert result.report["entries"] == []


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    files = {name: path.read_bytes() for name, path in entry_files(make_cache(folder)).items()}
    bundle = bundles.Bundle(DRIVER, files)
    bundle.save(folder / "good.zip")
    return bundle, folder / "good.zip"


@given(data=st.data())
def test_any_damage_to_an_entry_is_noticed(packed, data):
    name, whole = next(iter(packed[0].files.items()))
    place = data.draw(st.integers(4, len(whole) - 1))
    flipped = whole[:place] + bytes([whole[place] ^ data.draw(st.integers(1, 255))]) + whole[place + 1 :]
    for damaged in (flipped, whole[:place]):
        with pytest.raises(Damaged):
            parse_entry(name, damaged)


@given(st.binary(max_size=80))
def test_garbage_is_no_entry(data):
    with pytest.raises((Damaged, UnknownFormat)):
        parse_entry("0/1/23456789abcdef", data)


@given(
    st.dictionaries(st.integers(0, 2**64 - 1), st.integers(0, 2**32)),
    st.binary(max_size=20),
    st.integers(1, 16),
)
def test_an_index_reads_back_with_leftovers_but_not_cut(sizes, leftovers, cut):
    data = Index(0x41, sizes).to_bytes()
    assert parse_index(data + leftovers) == Index(0x41, sizes)
    with pytest.raises(Damaged):
        parse_index(data[:-cut])


@given(data=st.data())
def test_a_damaged_bundle_is_refused_or_unharmed(packed, data):
    bundle, good = packed
    damaged = bytearray(good.read_bytes())
    assert bundles.load(good) == bundle
    places = st.integers(0, len(damaged) - 1)
    damaged[data.draw(places)] = data.draw(st.integers(0, 255))
    good.with_name("bad.zip").write_bytes(damaged[: data.draw(st.none() | places)])
    with contextlib.suppress(JetprovError):
        assert bundles.load(good.with_name("bad.zip")) == bundle


def test_later_formats_and_foreign_members_are_refused(packed, tmp_path):
    with zipfile.ZipFile(tmp_path / "later.zip", "w") as archive:
        archive.writestr("bundle.json", json.dumps({"format": 2}))
    with pytest.raises(JetprovError, match="bundle format 2"):
        bundles.load(tmp_path / "later.zip")
    bundles.Bundle(DRIVER, {"../.bashrc": b""}).save(tmp_path / "foreign.zip")
    with pytest.raises(JetprovError, match="no part of a cache"):
        bundles.load(tmp_path / "foreign.zip")
