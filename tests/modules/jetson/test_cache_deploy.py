"""`jetson_compute_cache` with a copied folder, on a lab board."""

import pytest

from inventory.lab.make_payload import make_cache
from jetprov.cuda.compute_cache import entry_files, key_hash, parse_index
from tests.cuda.payloads import RESET, failure, rules
from tests.driving import command_gate

BOARDS = ["nano-32.7.4"]
CACHE = "/home/nvidia/.nv/ComputeCache"


@pytest.fixture(autouse=True)
def _clean(work):
    work.sh(RESET)


def deploy(work, *kernels, version=0x41, gates=()):
    folder = make_cache(work.folder / "-".join(kernels), kernels, version)
    work.declare(jetson_compute_cache={"src": folder.name, "user": "nvidia"}, jetson_gates=list(gates))
    return work.apply("-t", "cache"), {key_hash(name) for name in entry_files(folder)}


def indexed(work):
    return set(parse_index(bytes.fromhex(work.sh(f"od -An -v -tx1 {CACHE}/index"))).sizes)


def test_it_merges_and_leaves_a_valid_index_that_the_user_can_write(work):
    _, first = deploy(work, "detect", "track")
    result, second = deploy(work, "count")
    assert result.expect(0).host["status"] == "changed"
    assert indexed(work) == first | second
    assert work.sh("find /home/nvidia/.nv ! -user nvidia") == ""
    assert deploy(work, "detect", "track")[0].host["status"] == "ok"

    work.sh(f"echo garbage > {CACHE}/index; chown -R root: /home/nvidia/.nv; chmod -R a-w {CACHE}")
    deploy(work, "count")[0].expect(0)
    assert indexed(work) == first | second
    work.sh(f"runuser -u nvidia -- test -w {CACHE}/index")
    assert work.sh("find /home/nvidia/.nv ! -user nvidia") == ""


def test_a_real_cache_of_another_gpu_is_placed_with_a_warning(work, real):
    for name, rule in (("jit-disabled", "cache-empty"), ("two-drivers", "cache-stale")):
        work.declare(jetson_compute_cache={"src": str(real / "caches" / name), "user": "nvidia"})
        assert rule in rules(work.apply("-t", "cache").expect(0).host)
    wanted = set(map(key_hash, entry_files(real / "caches/two-drivers")))
    assert indexed(work) == wanted
    assert work.plan("-t", "cache").host["status"] == "ok"

    # An index with a wrong version word, and an entry as a power cut leaves it.
    work.sh(f"cd {CACHE}; printf B | dd of=index conv=notrunc; head -c 99 /dev/zero > 5/6/00000000000001")
    work.apply("-t", "cache").expect(0)
    assert (indexed(work), work.sh(f"head -c 1 {CACHE}/index")) == (wanted, "A")


@pytest.mark.parametrize(
    ("dest", "said"), [("/opt/models", "other files"), ("/root/c", "cannot enter /root")]
)
def test_a_folder_that_will_not_do_is_refused(work, dest, said):
    make_cache(work.folder / "cache", ["detect"])
    work.declare(jetson_compute_cache={"src": "cache", "user": "nvidia", "dest": dest})
    assert said in failure(work.plan("-t", "cache").host)


def test_a_broken_gate_takes_it_all_away(work):
    result, _ = deploy(work, "detect", gates=[command_gate(f"test ! -e {CACHE}/index")])
    assert result.expect(1).host["status"] == "rolled_back"
    work.sh("test ! -e /home/nvidia/.nv")


def test_a_cache_of_another_format_is_never_rewritten(work):
    deploy(work, "old", version=0x29)[0].expect(0)
    for damage in ("true", f"echo of another layout > {CACHE}/index"):
        checksums = f"find {CACHE} -type f -exec sha256sum {{}} +"
        before = work.sh(f"{damage}; {checksums}")
        assert "has format 0x29" in failure(deploy(work, "new")[0].expect(1).host)
        assert work.sh(checksums) == before


def test_a_link_cannot_make_root_hand_over_a_folder(work):
    work.sh("runuser -u nvidia -- ln -s /opt/app /home/nvidia/.nv")
    assert "does not own" in failure(deploy(work, "detect")[0].expect(1).host)
    assert work.sh("stat -c %U /opt/app; ls /opt/app") == "root"
