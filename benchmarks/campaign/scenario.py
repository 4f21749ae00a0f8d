"""What the campaign applies, and to which boards."""

import random
import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from inventory.lab.make_payload import make_cache, make_library
from jetprov.lab.fleet import Lab
from tests.driving import Workspace

PLAYBOOK = Path(__file__).with_name("play.yml")
APPLY = (PLAYBOOK, "--allow-reboot")

_CAMERA_UNIT = """\
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/cp /opt/camera/model.bin /run/camera-model
[Install]
WantedBy=multi-user.target
"""
_OLD_RELEASE = (
    "/opt/camera /opt/jetprov /var/lib/camera-settings /var/lib/jetprov /home/nvidia/.nv "
    "/etc/ld.so.conf.d/*jetprov* /etc/ld.so.cache /etc/systemd/system/camera.service"
)


@dataclass(frozen=True)
class Scenario:
    name: str
    profile: str
    variables: dict


# Each power mode needs a reboot.
PINS = Scenario(
    "pins",
    "agx-orin-35.4.1",
    {
        "jetson_l4t": "35.4.1",
        "jetson_kernel": "5.10.120-tegra",
        "jetson_packages": {"tensorrt": "8.5.2", "cuda": "11.4"},
        "jetson_power_mode": "MAXN",
    },
)
UPGRADE = Scenario(
    "upgrade",
    "orin-nano-36.4.3",
    {"jetson_l4t": "36.4.4", "jetson_bsp_upgrade": True, "jetson_power_mode": "7W"},
)


class Stage:
    """Makes boards that run release 1 of an application, with a project that declares release 2."""

    def __init__(self, scenario, folder):
        self.scenario = scenario
        self._folder = folder
        self._old_release = folder / "old.tar"
        for release in (1, 2):
            _build(folder / f"build-{release}", release)
        # jetprov deploys release 1 once. Other boards get a copy of the result, which is cheaper.
        with self._project(1, {}) as project:
            project.sh(f"mkdir /opt/camera; echo '{_CAMERA_UNIT}' > /etc/systemd/system/camera.service")
            project.apply(*APPLY).expect(0)
            packed = project.sh(f"set -o pipefail; tar -cP {_OLD_RELEASE} | base64")
            self._old_release.write_text(packed)

    @contextmanager
    def board(self):
        with self._project(2, {"jetson_clocks": True, **self.scenario.variables}) as project:
            with self._old_release.open("rb") as packed:
                board_of(project).sh(
                    "base64 -d | tar -xP && systemctl enable --now camera && sync -f /", stdin=packed
                )
            yield project

    @contextmanager
    def _project(self, release, variables):
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        lab = Lab.up(folder / "lab", [self.scenario.profile], detach=False)
        try:
            project = Workspace(lab, folder)
            (folder / "build").symlink_to(self._folder / f"build-{release}")
            project.declare(
                release=release,
                jetson_libraries=[{"name": "detector", "src": "build/libdetector.so"}],
                jetson_compute_cache={"src": "build/ComputeCache", "user": "nvidia"},
                jetson_gates=[{"name": "camera", "type": "command", "cmd": "test -s /opt/models/yolo.onnx"}],
                **variables,
            )
            yield project
        finally:
            lab.down()
            shutil.rmtree(folder)


def board_of(project):
    return project.lab.board(project.lab.hosts[0])


def _build(folder, release):
    """The files are large enough for a fault to land in the middle of one."""
    padding = random.Random(release).randbytes(1 << 20)
    with make_library(folder / "libdetector.so", release).open("ab") as library:
        library.write(padding)
    (folder / "model.bin").write_bytes(padding)
    make_cache(folder / "ComputeCache", ("detect", "track", "classify", "segment")[: 2 * release])
