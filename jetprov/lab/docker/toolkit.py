"""What a profile adds to the engine: its settings, a stand-in for NVIDIA's runtime, and the lab's images."""

import json
from pathlib import Path

from jetprov.lab.bsp_packages import Bsp
from jetprov.lab.debs import Deb
from jetprov.lab.docker.engine import BUSYBOX
from jetprov.lab.docker.images import Files, Image, Link, archive
from jetprov.lab.docker.runtime import CSV_FOLDER
from jetprov.lab.host import SYSTEM_PATH, run_tool
from jetprov.lab.profiles import Profile, Release
from jetprov.lab.pythons import PREFIX
from jetprov.lab.sdk_packages import sdk_packages

_HOME = "/usr/lib/jetson-lab-docker"
_BINDINGS = "/usr/lib/python3/dist-packages/tensorrt"
_TOOLKITS = {32: "1.7.0-1", 36: "1.16.2-1"}

_RUNTIME = f"""#!/bin/sh
case " $* " in
*" --bundle "* | *" --process "*) /usr/bin/python3.11 -ISB {_HOME}/runtime.py NAME "$@" || exit ;;
esac
exec /usr/sbin/runc "$@"
"""
# A board can write nothing in /proc/sys, and its root is an overlay already. Flags, so that daemon.json
# is as on a Jetson.
_DOCKER_FLAGS = 'DOCKER_OPTS="--iptables=false --ip-forward=false --bridge=none --storage-driver=vfs"\n'
_REGISTRY = """\
version: 0.1
storage: {filesystem: {rootdirectory: /var/lib/docker-registry}, delete: {enabled: true}}
http: {addr: "127.0.0.1:5000"}
"""
_LOAD_IMAGES = f"""\
[Unit]
Description=Load the lab's images at the first boot
ConditionPathExists={_HOME}/images.tar
After=docker.service

[Service]
Type=oneshot
ExecStart=/usr/bin/docker load --input {_HOME}/images.tar
ExecStart=/usr/bin/rm {_HOME}/images.tar

[Install]
WantedBy=multi-user.target
"""


def toolkit_package(profile: Profile, engine: Path) -> Deb:
    runtimes = {"runtimes": {"nvidia": {"path": "nvidia-container-runtime", "runtimeArgs": []}}}
    files: dict[str, str | bytes] = {
        "/usr/bin/nvidia-container-runtime": _RUNTIME.replace("NAME", "nvidia"),
        "/usr/local/sbin/runc": _RUNTIME.replace("NAME", "runc"),
        f"{_HOME}/runtime.py": Path(__file__).with_name("runtime.py").read_text(encoding="utf-8"),
        f"{_HOME}/images.tar": archive(*_images(profile, engine)),
        "/usr/lib/systemd/system/lab-images.service": _LOAD_IMAGES,
        **{
            f"{CSV_FOLDER}/{name}": "".join(f"{row}\n" for row in rows)
            for name, rows in _lists(profile).items()
        },
    }
    settings = {
        "/etc/docker/daemon.json": json.dumps(runtimes, indent=4) + "\n",
        "/etc/default/docker": _DOCKER_FLAGS,
        "/etc/docker/registry/config.yml": _REGISTRY,
    }
    script = [f"cat > {path} <<'END'\n{text}END" for path, text in settings.items()]
    postinst = "\n".join([*script, "systemctl --quiet enable lab-images"])
    version = _TOOLKITS.get(profile.release.major, "1.11.0~rc.1-1")
    return Deb("nvidia-container-toolkit", version, files=files, postinst=postinst)


def _host_bindings(release: Release) -> str:
    return f"{PREFIX}/lib/python{release.python}/site-packages/tensorrt"


def _lists(profile: Profile) -> dict[str, list[str]]:
    release = profile.release
    devices = [f"dev, /dev/nvhost-ctrl-nvdla{core}" for core in range(profile.module.dla_cores)]
    folder = Bsp(profile.module, release).libraries
    drivers = [f"lib, /{folder}/{name}" for name in ("libcuda.so.1", "cuda-driver")]
    if release.major >= 36:
        return {"devices.csv": devices, "drivers.csv": drivers}
    tensorrt = {"tensorrt.csv": ["dir, /usr/src/tensorrt", f"dir, {_host_bindings(release)}"]}
    return {"l4t.csv": devices + drivers, **(tensorrt if release.major == 32 else {})}


def _images(profile: Profile, engine: Path) -> list[Image]:
    assert profile.docker
    release = profile.release
    tools = run_tool(engine / BUSYBOX, "--list", doing="list the tools of the lab's images").split()
    system: Files = {
        **{f"/usr/bin/{name}": Link("busybox") for name in tools if name not in ("dpkg", "dpkg-deb")},
        "/usr/bin/busybox": (engine / BUSYBOX).read_bytes(),
        "/usr/bin/python3": Link("python3.11"),
        **{f"/{name}": Link(f"usr/{name}") for name in ("bin", "lib", "lib64")},
        "/etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n",
        "/etc/group": "root:x:0:\nvideo:x:44:\nnogroup:x:65534:\n",
        "/etc/os-release": f'ID=ubuntu\nVERSION_ID="{release.ubuntu}"\n',
        "/root/.profile": "",
        "/tmp/.keep": "",
    }
    environment = {"PATH": SYSTEM_PATH, "NVIDIA_VISIBLE_DEVICES": "all"}
    if release.major == 32:
        from_the_host = {_BINDINGS: Link(_host_bindings(release))}
        environment["NVIDIA_REQUIRE_JETPACK"] = "csv-mounts=all"
        return [Image("lab/tensorrt:host", [system, from_the_host], environment)]
    versions = {"host": release.tensorrt, "other": profile.docker.other_tensorrt}
    return [
        Image(
            f"lab/tensorrt:{tag}",
            [system, _tensorrt(release.model_copy(update={"tensorrt": one}))],
            environment,
        )
        for tag, one in versions.items()
        if one
    ]


def _tensorrt(release: Release) -> Files:
    debs = [deb for deb in sdk_packages(release, False) if "nvinfer" in deb.name]
    files = {
        path.replace(_host_bindings(release), _BINDINGS): content
        for deb in debs
        for path, content in deb.files.items()
    }
    status = "\n".join(f"{deb.control}Status: install ok installed\n" for deb in debs)
    return {**files, "/var/lib/dpkg/status": status}
