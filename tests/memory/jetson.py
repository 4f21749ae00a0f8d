"""What a board says it is: enough files and programs for the facts. Their state never changes."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatch

from jetprov.facts.power import _QUERY_CLOCKS, _QUERY_MODE
from jetprov.jetson.packages import _QUERY
from jetprov.remote.connection import _AWAIT_BOOT
from tests.memory.agent import LOGIN


@dataclass(frozen=True)
class Kind:
    compatible: str
    l4t: str
    kernel: str
    ubuntu: str
    tensorrt: str
    power_mode: str


_XAVIER = "p2822-0000+p2888-0001 tegra194"
KINDS = {
    "agx-xavier-32.4.3": Kind(_XAVIER, "32.4.3", "4.9.140-tegra", "18.04", "7.1.3", "MODE_15W_DESKTOP"),
    "agx-xavier-32.7.2": Kind(_XAVIER, "32.7.2", "4.9.253-tegra", "18.04", "8.2.1", "MODE_15W_DESKTOP"),
    "agx-orin-35.4.1": Kind(
        "p3737-0000+p3701-0000 tegra234", "35.4.1", "5.10.120-tegra", "20.04", "8.5.2", "MODE_30W"
    ),
    "xavier-nx-35.4.1": Kind(
        "p3509-0000+p3668-0001 tegra194", "35.4.1", "5.10.120-tegra", "20.04", "8.5.2", "MODE_10W_DESKTOP"
    ),
    "nano-32.7.4": Kind(
        "p3449-0000+p3448-0000 tegra210", "32.7.4", "4.9.337-tegra", "18.04", "8.2.1", "MAXN"
    ),
    "orin-nano-36.4.3": Kind(
        "p3768-0000+p3767-0005 tegra234", "36.4.3", "5.15.148-tegra", "22.04", "10.3.0", "15W"
    ),
}
_EXTLINUX = """\
TIMEOUT 30
DEFAULT primary

LABEL primary
      MENU LABEL primary kernel
      LINUX /boot/Image
      INITRD /boot/initrd
      APPEND ${cbootargs} root=/dev/mmcblk0p1 rw rootwait rootfstype=ext4
"""
_CLOCKS = """\
/sys/devices/system/cpu/online:0
/sys/devices/system/cpu/cpu0/cpufreq/scaling_min_freq:729600
/sys/devices/system/cpu/cpu0/cpufreq/scaling_max_freq:1420800
/sys/class/devfreq/17000000.gpu/min_freq:306000000
/sys/class/devfreq/17000000.gpu/max_freq:612000000
/sys/kernel/debug/bpmp/debug/clk/emc/mrq_rate_locked:0
"""
_CORE = "NVPM VERB: PARAM CPU_ONLINE: ARG CORE_0: PATH /sys/cpu0/online: REAL_VAL: 1 CONF_VAL: 1"
_ROWS = "-f=${db:Status-Abbrev} ${Package} ${Version}\n"
_SSH_UNIT = "[Service]\nExecStart=/usr/bin/true\n[Install]\nWantedBy=multi-user.target\n"
_FILES = {
    "/boot/Image": "kernel\n",
    "/boot/initrd": "initrd\n",
    "/boot/extlinux/extlinux.conf": _EXTLINUX,
    "/etc/fstab": "/dev/root / ext4 defaults 0 1\n",
    "/etc/passwd": f"root:x:0:0:root:/root:/bin/sh\n{LOGIN}:x:1000:1000::/home/{LOGIN}:/bin/sh\n"
    "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
    "/etc/group": f"root:x:0:\nvideo:x:44:{LOGIN}\n{LOGIN}:x:1000:\nnogroup:x:65534:\n",
    "/etc/ssh/sshd_config": "PubkeyAuthentication yes\n",
    "/lib/systemd/system/ssh.service": _SSH_UNIT,
    "/proc/1/comm": "systemd\n",
    "/proc/mounts": "/dev/root / ext4 rw 0 0\n",
    "/proc/meminfo": "MemTotal: 8000000 kB\nMemFree: 6000000 kB\nMemAvailable: 7000000 kB\nBuffers: 0 kB\n"
    "Cached: 1000000 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n",
    "/sys/class/thermal/thermal_zone0/type": "CPU-therm\n",
    "/sys/class/thermal/thermal_zone0/temp": "45000\n",
}


def install(board):
    kind = KINDS[board.kind]
    major, revision = kind.l4t.split(".", 1)
    files = {
        "/etc/os-release": f'NAME="Ubuntu"\nID=ubuntu\nID_LIKE=debian\nVERSION_ID="{kind.ubuntu}"\n',
        "/etc/nv_tegra_release": f"# R{major} (release), REVISION: {revision}, GCID: 1, BOARD: t186ref\n",
        "/etc/hostname": f"{board.name}\n",
        "/proc/sys/kernel/hostname": f"{board.name}\n",
        "/sys/firmware/devicetree/base/compatible": "".join(
            f"nvidia,{one}\0" for one in kind.compatible.split()
        ),
        "/sys/firmware/devicetree/base/model": f"NVIDIA Jetson {board.kind}\0",
        "/sys/firmware/devicetree/base/serial-number": f"{board.name}\0",
    }
    for path, text in (_FILES | files).items():
        board.write(path, text)
    board.link("/etc/systemd/system/multi-user.target.wants/ssh.service", "/lib/systemd/system/ssh.service")
    os.mkdir("/opt/app")
    os.mkdir(f"/home/{LOGIN}")
    os.chown(f"/home/{LOGIN}", 1000, 1000)
    # The versions that dpkg-query lists. A test may change them.
    board.packages = {
        "nvidia-l4t-core": f"{kind.l4t}-20230801124926",
        f"libnvinfer{kind.tensorrt.partition('.')[0]}": f"{kind.tensorrt}-1+cuda11.4",
    }
    mode = f"NV Power Mode: {kind.power_mode}\n0\n{_CORE}\n"
    board.program("uname", _uname)
    board.program("dpkg", lambda board, *words: _only(words, "--print-architecture", "arm64\n"))
    board.program("dpkg-query", _dpkg_query)
    board.program("/usr/sbin/nvpmodel", lambda board, *words: _only(words, "-q", mode))
    # A shell would answer these the same, but slowly.
    board.shell_line(_QUERY_MODE, lambda board, *_: f"/etc/nvpmodel.conf\n== {mode}")
    board.shell_line(_QUERY_CLOCKS, lambda board: _CLOCKS)
    board.shell_line(_QUERY, lambda board, *patterns: _dpkg_query(board, _ROWS, *patterns))
    board.shell_line(_AWAIT_BOOT, lambda board: None)


def _only(words, option, output):
    assert words[0] == option, f"{words} needs a lab board"
    return output


def _uname(board, options="-s"):
    fields = {"s": "Linux", "n": board.name, "r": KINDS[board.kind].kernel, "v": "#1 SMP", "m": "aarch64"}
    return " ".join(value for letter, value in fields.items() if letter in options) + "\n"


def _dpkg_query(board, *words):
    patterns = [word for word in words if not word.startswith("-")] or ["*"]
    names = [name for name in sorted(board.packages) if any(fnmatch(name, one) for one in patterns)]
    (layout,) = (word[3:].replace("\\n", "\n") for word in words if word.startswith("-f="))

    def row(name):
        fields = {"db:Status-Abbrev": "ii ", "Version": board.packages[name], "Architecture": "arm64"}
        fields |= dict.fromkeys(("Package", "binary:Package"), name)
        fields |= dict.fromkeys(("Depends", "Pre-Depends"), "")
        return re.sub(r"\$\{(.*?)\}", lambda field: fields[field[1]], layout)

    return "".join(map(row, names))
