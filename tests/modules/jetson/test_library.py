"""`jetson_library` on lab boards."""

import hashlib
import http.server
import os
import shutil
import tarfile
import threading

import pytest

from inventory.lab.make_payload import make_library
from tests.cuda.payloads import RESET, compile_c, failure, gpu_library, install_service, rules
from tests.driving import command_gate, jetprov

BOARDS = ["agx-orin-34.1.1", "nano-32.7.4"]
ORIN, NANO = (f"{board}-1" for board in BOARDS)
VERSION = "python3 -c 'import ctypes; print(ctypes.CDLL(\"libdetector.so\").detector_version())'"
HOME = "/opt/jetprov/detector"


@pytest.fixture(autouse=True)
def _clean(work):
    for host in work.lab.hosts:
        work.sh(RESET, host)


def deploy(work, *flags, gates=(), **library):
    work.declare(jetson_libraries=[{"name": "detector", **library}], jetson_gates=list(gates))
    return work.apply("-t", "libraries", *(flags or ("-l", ORIN)))


def test_releases_are_sent_once_switched_pruned_and_undone(work):
    install_service(work, f'ExecStart=/bin/sh -c "readlink {HOME}/current > /opt/app/saw; exec sleep 600"')
    library = {"src": "libdetector.so", "keep": 2, "restart": "app", "gstreamer": True}
    releases = []
    for version in (1, 2, 3):
        make_library(work.folder / "libdetector.so", version)
        assert deploy(work, **library).expect(0).host["status"] == "changed"
        assert work.sh(VERSION) == str(version)
        releases.append(work.sh(f"readlink {HOME}/current"))
        work.wait_for(f"grep -q {releases[-1]} /opt/app/saw")
    kept = f"cd {HOME}; ls -d releases/*"
    assert work.sh(kept).split() == sorted(releases[1:])
    assert work.sh("ls /usr/lib/*/gstreamer-1.0/jetprov-detector/") == "libdetector.so"

    untouched = f"stat -c %i {HOME}/current/libdetector.so; systemctl show -p MainPID app"
    before = work.sh(untouched)
    assert deploy(work, **library).expect(0).host["status"] == "ok"
    assert work.sh(untouched) == before

    make_library(work.folder / "libdetector.so", 4)
    result = deploy(work, gates=[command_gate(f"{VERSION} | grep -q 3")], **library).expect(1)
    assert result.host["status"] == "rolled_back"
    assert (work.sh(VERSION), work.sh(kept).split()) == ("3", sorted(releases[1:]))
    work.wait_for(f"grep -q {releases[-1]} /opt/app/saw")
    work.sh("systemctl stop app")


def test_a_new_release_is_sent_as_what_differs_from_the_current_one(work):
    board, weights = work.lab.board(ORIN), os.urandom(6 << 20)
    for version in (1, 2):
        make_library(work.folder / "libdetector.so", version)
        with (work.folder / "libdetector.so").open("ab") as library:
            library.write(weights)
        start = board.bytes_received()
        deploy(work, src="libdetector.so").expect(0)
    assert work.sh(VERSION) == "2"
    assert board.bytes_received() - start < len(weights) / 10


def test_a_file_that_was_changed_or_that_the_loader_forgot_is_mended(work):
    make_library(work.folder / "build.so", 5)
    library = {"src": "build.so", "dest": "/opt/app/lib/libdetector.so"}
    deploy(work, **library).expect(0)
    work.sh("echo >> /opt/app/lib/libdetector.so; rm /etc/ld.so.conf.d/000-jetprov-*; ldconfig")
    before = deploy(work, **library).expect(0).host["tasks"][0]["before"]["detector"]
    assert before.pop("paths") == ["/opt/app/lib/libdetector.so"]
    assert before == {"differing": ["libdetector.so"], "unknown_to_loader": ["libdetector.so"]}
    assert work.sh(VERSION) == "5"


def test_copies_side_files_and_plugins_of_any_name_are_deployed(work):
    built = compile_c(work.folder / "wheel/libk.so.1.2", "int f;", "-Wl,-soname,libk.so.1")
    for name in ("wheel/libk.so", "wheel/libk.so.1", "plugin.so"):
        shutil.copy(built, work.folder / name)
    work.write("wheel/libk.so.1.sha256", "0")
    work.write("wheel/libold.so", "INPUT(libk.so.1)")
    work.declare(jetson_libraries=[{"name": "k", "src": "wheel"}, {"name": "p", "src": "plugin.so"}])
    assert "library-name" in rules(work.apply("-t", "libraries", "-l", ORIN).expect(0).host)


def test_an_undo_at_dest_takes_the_soname_link_away(work):
    compile_c(work.folder / "libk.so.1.2", "int f;", "-Wl,-soname,libk.so.1")
    gates = [command_gate("test ! -e /opt/k.software/libk.so.1.2")]
    result = deploy(work, src="libk.so.1.2", dest="/opt/k.software", gates=gates).expect(1)
    assert result.host["status"] == "rolled_back"
    work.sh("test ! -e /opt/k.software")


def test_case_d_a_build_without_sm_87_is_refused_with_the_flag(work):
    gpu_library(work.folder / "jit", "tcnn", cubins=[86], ptx=86, isa=74)
    said = failure(deploy(work, src="jit").expect(1).host)
    assert "libtcnn.so compiles at start-up on sm_87" in said
    assert "-gencode arch=compute_87,code=sm_87" in said

    # Built with CUDA 11.8, it needs the upgrade package's driver.
    gpu_library(work.folder / "new", "tcnn", cubins=[86], ptx=86, isa=78)
    said = failure(deploy(work, src="new", allow_jit=True).expect(1).host)
    assert "CUDA 11.4 driver: its PTX needs a driver for CUDA 11.8" in said
    assert work.sh("ls /opt").split().count("jetprov") == 0
    work.sh("apt-get install -y cuda-compat-11-8")
    result = deploy(work, src="new", allow_jit=True, library_path="/usr/local/cuda-11.8/compat").expect(0)
    assert "gpu-code-jit" in rules(result.host)


def test_each_board_gets_its_build(work):
    builds = {"ptx": {"ptx": 53}, "orin": {"cubins": [87]}, "nano": {"cubins": [53]}}
    paths = {name: gpu_library(work.folder / name, "k", **code) for name, code in builds.items()}
    deploy(work, "--no-canary", builds=[{"src": name} for name in builds], allow_jit=True).expect(0)
    for host, name in ((ORIN, "orin"), (NANO, "nano")):
        assert hashlib.sha256(paths[name].read_bytes()).hexdigest() in work.sh(
            f"sha256sum {HOME}/current/*", host
        )
    hosts = jetprov("inspect", paths["orin"], "-i", work.inventory, "--json").expect(3).hosts
    assert [host["files"][str(paths["orin"])]["verdict"] for host in hosts.values()] == [
        "native",
        "cannot_run",
    ]


def test_what_the_board_cannot_load_is_refused(work):
    def needing(name, soname, version):
        script = work.write("versions", f"{version} {{ global: f; }};")
        flags = [f"-Wl,-soname,{soname},--version-script,{script}", "-nostdlib"]
        stand_in = compile_c(work.folder / "stand-in.so", "void f(void) {}", *flags)
        compile_c(
            work.folder / name / "libuser.so", "void f(void); void g(void) { f(); }", stand_in, "-nostdlib"
        )

    needing("glibc", "libc.so.6", "GLIBC_2.99")
    needing("cxx", "libstdc++.so.6", "GLIBCXX_3.4.99")
    needing("trt", "libnvinfer.so.10", "V")
    foreign = make_library(work.folder / "foreign" / "libuser.so")
    foreign.write_bytes(foreign.read_bytes()[:18] + b"\x28\0" + foreign.read_bytes()[20:])
    builds = [{"src": name} for name in ("glibc", "cxx", "trt", "foreign")]
    said = failure(deploy(work, "-l", NANO, builds=builds).expect(1).host)
    assert "needs GLIBC_2.99 from libc.so.6, and the board's goes up to GLIBC_2.36" in said
    assert "needs GLIBCXX_3.4.99 from libstdc++.so.6" in said
    assert "needs libnvinfer.so.10, and the board does not have it" in said
    assert "built for armv7l" in said
    shutil.copy(work.folder / "stand-in.so", work.folder / "trt" / "libnvinfer.so.10")
    deploy(work, "-l", NANO, src="trt").expect(0)


def test_an_archive_at_a_url_is_fetched_once_and_its_token_is_never_shown(work):
    with tarfile.open(work.folder / "d.tar.gz", "w:gz") as archive:
        archive.add(make_library(work.folder / "libdetector.so", 7), "detector-7/lib/libdetector.so")
    content, asked = (work.folder / "d.tar.gz").read_bytes(), []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers["Authorization"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(content)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://me:hunter2@127.0.0.1:{server.server_port}/d.tar.gz?sig=hunter2"
        wrong = deploy(work, "--no-canary", src=url, checksum="sha256:" + "0" * 64).expect(2)
        right = deploy(work, "--no-canary", src=url, checksum=hashlib.sha256(content).hexdigest()).expect(0)
        work.plan("-t", "libraries").expect(0)
        server.shutdown()
    assert asked == ["Basic bWU6aHVudGVyMg=="] * 2
    assert "not the declared one" in wrong.stderr
    assert "hunter2" not in wrong.stderr + right.stdout
    assert [work.sh(VERSION, host) for host in (ORIN, NANO)] == ["7", "7"]
