"""A profile's image: the layer that makes the base root that kind of Jetson."""

import json
from functools import cache, partial
from pathlib import Path

from jetprov.lab import sandbox
from jetprov.lab.base_root import base_layer
from jetprov.lab.bsp_packages import Bsp
from jetprov.lab.cache import cached_layer
from jetprov.lab.debs import REPOSITORY, Deb, program, publish
from jetprov.lab.docker.engine import engine_layer
from jetprov.lab.docker.toolkit import toolkit_package
from jetprov.lab.host import SYSTEM_PATH, run_tool, write_file
from jetprov.lab.onboard import state
from jetprov.lab.onboard.model_files import MODELS, Engine, engine_bytes, onnx_bytes
from jetprov.lab.profiles import Profile, Release
from jetprov.lab.programs import programs_layer
from jetprov.lab.pythons import python_layer
from jetprov.lab.sdk_packages import sdk_packages
from jetprov.lab.sysfs import Sysfs
from jetprov.lab.userland import write_userland

_SOURCE = Path(__file__).parent
_CHIP_IDS = {"tegra210": "0x21", "tegra194": "0x19", "tegra234": "0x23", "tegra264": "0x26"}

_JOURNAL = "[Journal]\nStorage=volatile\nRuntimeMaxUse=8M\nReadKMsg=no\n"

_EXTLINUX = """\
TIMEOUT 30
DEFAULT primary

MENU TITLE L4T boot options

LABEL primary
      MENU LABEL primary kernel
      LINUX /boot/Image
      INITRD /boot/initrd
      APPEND ${cbootargs} root=/dev/mmcblk0p1 rw rootwait rootfstype=ext4

# LABEL backup
#    MENU LABEL backup kernel
#    LINUX /boot/Image.backup
#    INITRD /boot/initrd
#    APPEND ${cbootargs}
"""

_GPU_FIRST_USE = f"""\
[Unit]
Description=First use of the simulated GPU, after which its power-gating masks are fixed
After=nvpmodel.service

[Service]
Type=oneshot
ExecStart=/usr/bin/touch {state.GOLDEN_CONTEXT}

[Install]
WantedBy=multi-user.target
"""


def board_layers(profile: Profile) -> list[Path]:
    """The read-only layers of a board's root, top first."""
    base = base_layer()
    below = [python_layer(profile.release.python), programs_layer(base), base]
    if profile.docker:
        below.insert(0, engine_layer(base))
    source = _lab_source(with_docker=bool(profile.docker))
    recipe = "\n".join([profile.model_dump_json(), *(layer.name for layer in below), source])
    return [cached_layer(profile.name, recipe, partial(_build, profile, below)), *below]


@cache
def _lab_source(with_docker: bool) -> str:
    """An image is the work of this package, so a change to the package makes a new one."""
    files = sorted(path for path in _SOURCE.rglob("*") if path.suffix in (".py", ".sh", ".c"))
    used = (path for path in files if with_docker or path.parent != _SOURCE / "docker")
    return "".join(path.read_text(encoding="utf-8") for path in used)


def _build(profile: Profile, below: list[Path], root: Path) -> None:
    for path, text in _unpackaged_files(profile).items():
        write_file(root / path.lstrip("/"), text, 0o755 if text.startswith("#!") else 0o644)
    write_userland(root, profile.release.ubuntu)
    for name, content in _models(profile).items():
        write_file(root / "opt/models" / name, content)
    own = _packages(profile, profile.release)
    if profile.vendor_kernel:
        own.append(Bsp(profile.module, profile.release).vendor_kernel(profile.vendor_kernel))
    if profile.docker:
        own.append(toolkit_package(profile, engine=below[0]))
    offered = [(other.suite, deb) for other in profile.offers for deb in _packages(profile, other)]
    publish(root, [*((profile.release.suite, deb) for deb in own), *offered])
    installed = [f"{REPOSITORY}/{deb.archive}/{deb.filename}" for deb in own if deb.installed]
    run_tool(
        *sandbox.NEW_NAMESPACES,
        "--net",
        *sandbox.in_new_root(below, *sandbox.CONFINED, f"{state.PROGRAMS}/install.sh", *installed),
        cwd=root.parent,
        doing=f"build the image of {profile.name}",
    )


def _packages(profile: Profile, release: Release) -> list[Deb]:
    return [*Bsp(profile.module, release).packages(), *sdk_packages(release, profile.deepstream)]


def _unpackaged_files(profile: Profile) -> dict[str, str]:
    """The simulation, and what flashing writes."""
    module, release = profile.module, profile.release
    simulation = [
        _SOURCE / "install.sh",
        *(path for path in (_SOURCE / "onboard").iterdir() if path.is_file()),
    ]
    files = {
        **{f"{state.PROGRAMS}/{p.relative_to(_SOURCE)}": p.read_text(encoding="utf-8") for p in simulation},
        f"{state.PROGRAMS}/power-on": program("power_on"),
        state.HARDWARE: json.dumps(Sysfs(module, release.major).hardware()),
        "/usr/lib/systemd/system/gpu-first-use.service": _GPU_FIRST_USE,
        "/etc/systemd/journald.conf.d/lab.conf": _JOURNAL,
        "/etc/ssh/sshd_config.d/lab.conf": "HostKey /etc/ssh/ssh_host_ed25519_key\n",
        "/etc/environment": f'PATH="{SYSTEM_PATH}"\n',
        "/boot/extlinux/extlinux.conf": _EXTLINUX,
        "/etc/nv_boot_control.conf": _boot_control(profile),
    }
    if release.major > 32:
        tree = f"      FDT {Bsp(module, release).flashed_tree}\n"
        files["/boot/extlinux/extlinux.conf"] = _EXTLINUX.replace("      INITRD", f"{tree}      INITRD", 1)
        files[state.FIRMWARE] = json.dumps(state.Firmware(version=release.l4t, capsule_status=0, slot="A"))
    return files


def _boot_control(profile: Profile) -> str:
    spec = profile.module.tnspec
    board_id, *_, name = spec.split("-", 6)
    device = "/dev/mmcblk0boot0" if profile.release.major == 32 else "/dev/mtdblock0"
    return (
        f"TNSPEC {spec}\nCOMPATIBLE_SPEC {board_id}----1--{name.rpartition('-')[0]}-\n"
        f"TEGRA_CHIPID {_CHIP_IDS.get(profile.module.soc, '0x00')}\n"
        f"TEGRA_OTA_BOOT_DEVICE {device}\nTEGRA_OTA_GPT_DEVICE {device}\n"
    )


def _models(profile: Profile) -> dict[str, bytes]:
    def engine(model: str, loadables: int) -> bytes:
        version = list(profile.release.tensorrt.numbers)
        return engine_bytes(Engine(model, version, profile.module.gpu.sm, loadables))

    files = {f"{name}.onnx": onnx_bytes(name) for name in MODELS}
    files["resnet50-gpu.engine"] = engine("resnet50", 0)
    if profile.module.dla_cores:
        files |= {f"{name}-dla.engine": engine(name, model.loadables) for name, model in MODELS.items()}
    return files
