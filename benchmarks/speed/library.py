"""One large library: beside scp, unchanged, cut off half way, and under a bandwidth limit."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

from benchmarks.speed.access import USER, reaching
from benchmarks.speed.measuring import JETPROV, measure, medians, target

_RESET = "rm -rf /opt/jetprov/large /var/lib/jetprov /home/nvidia/liblarge.so"
_LIMIT_MEGABYTES = 2


def _build(path, megabytes):
    """A real library, with random bytes after its end."""
    measure("cc", "-shared", "-fPIC", "-xc", "-", "-o", path, stdin="int version(void) { return 1; }")
    with path.open("ab") as file:
        for _ in range(megabytes):
            file.write(os.urandom(1_000_000))
    return path.stat().st_size


def library(lab, settings):
    host, board = lab.hosts[0], lab.board(lab.hosts[0])
    with reaching(lab, min(len(lab.hosts), 2)) as way:
        path, play = way.folder / "liblarge.so", way.folder / "play.yml"
        task = {"jetson_library": {"name": "large", "src": str(path)}}
        play.write_text(json.dumps([{"hosts": "all", "become": True, "tasks": [task]}]))
        peaks = []

        def deploy(*flags, hosts=host, codes=(0,)):
            """The cost, and how many bytes the first board got."""
            before = board.bytes_received()
            cost = measure(JETPROV, "apply", way.inventory, play, "-l", hosts, *flags, codes=codes)
            return cost, board.bytes_received() - before

        def by_jetprov(*flags):
            lab.sh(host, _RESET)
            cost, _ = deploy(*flags)
            peaks.append(cost.peak_megabytes)
            return (cost.seconds,)

        def by_scp():
            lab.sh(host, _RESET)
            return (measure("scp", "-F", lab.ssh_config, path, f"{USER}@{host}:").seconds,)

        small = _build(path, 10 * _LIMIT_MEGABYTES)
        limited = by_jetprov("--bwlimit", f"{_LIMIT_MEGABYTES}M")[0] - by_jetprov()[0]
        rate = small / limited / (1 << 20)
        size = _build(path, settings.library)
        times = medians({"scp": by_scp, "jetprov": by_jetprov}, min(settings.repeats, 3), 30)
        _, unchanged = deploy()
        readings = deploy(hosts="all")[0].bytes_read / size
        for one in way.ports:
            lab.sh(one, _RESET)

        half_way = board.bytes_received() + size // 2
        with ThreadPoolExecutor() as pool:
            running = pool.submit(deploy, codes=(4,))
            while board.bytes_received(beyond=half_way) < half_way and not running.done():
                pass
            lab.fault(host, "cut-link")
            before_the_cut = running.result()[1]
        lab.fault(host, "clear")
        in_all = (before_the_cut + deploy()[1]) / size
        lab.sh(host, _RESET)

    work, (scp,), (own,) = f"A library of {settings.library} MB", times["scp"], times["jetprov"]
    # The second board is sent the library, which reads it once more.
    hashings = readings - (len(way.ports) - 1)
    return [
        target(work, "as fast as scp", f"{own:.1f} s, scp {scp:.1f} s", own <= scp),
        target(
            work,
            "constant memory",
            f"{max(peaks):.0f} MB; {peaks[1]:.0f} MB for 20 MB",
            max(peaks) < 1.2 * peaks[1],
        ),
        target(work, "resumes after a cut link", f"{in_all:.2f} times its size sent in all", in_all < 1.1),
        target(work, "nothing sent when unchanged", f"{unchanged / 1000:.0f} KB", unchanged < 100_000),
        target(
            work, "hashed once for the fleet", f"{hashings:.1f} times for {len(way.ports)}", hashings < 1.5
        ),
        target("`--bwlimit 2M`", "2 MiB a second", f"{rate:.2f}", abs(rate / _LIMIT_MEGABYTES - 1) < 0.15),
    ]
