"""CUDA, cuDNN, TensorRT and DeepStream for one release. They are not nvidia-l4t-* and move on their own."""

import json
from pathlib import Path

from jetprov.lab.debs import Deb, program
from jetprov.lab.profiles import Release
from jetprov.lab.pythons import PREFIX


def sdk_packages(release: Release, with_deepstream: bool) -> list[Deb]:
    cudart, toolkit = _cuda(release)
    cudnn = _cudnn(release)
    library, plugins, tools, bindings, tensorrt = _tensorrt(release, cudnn)
    everything = {"Depends": [toolkit.exactly, cudnn.exactly, tensorrt.exactly]}
    jetpack = Deb("nvidia-jetpack", release.jetpack, relations=everything, installed=False)
    debs = [cudart, toolkit, cudnn, library, plugins, tools, bindings, tensorrt, jetpack]
    if release.nsys:
        debs.append(_nsys(release.nsys, release.nsys_misses_dla))
    if release.deepstream:
        debs.append(_deepstream(release, release.deepstream, [cudart, library], with_deepstream))
    return debs


def _cuda(release: Release) -> tuple[Deb, Deb]:
    series = release.cuda.rpartition(".")[0]
    home = f"/usr/local/cuda-{series}"
    if series.startswith("10."):
        files = {f"{home}/version.txt": f"CUDA Version {release.cuda}\n"}
    else:
        versions = {"cuda": {"name": "CUDA SDK", "version": release.cuda}}
        files = {f"{home}/version.json": json.dumps(versions, indent=3, separators=(",", " : ")) + "\n"}
    suffix, version = series.replace(".", "-"), f"{release.cuda}-1"
    cudart = Deb(f"cuda-cudart-{suffix}", version, files=files, postinst=f"ln -sfn {home} /usr/local/cuda")
    return cudart, Deb(f"cuda-toolkit-{suffix}", version, relations={"Depends": [cudart.exactly]})


def _cudnn(release: Release) -> Deb:
    major = int(release.cudnn.split(".")[0])
    if major >= 9:
        return Deb(f"libcudnn{major}-cuda-{release.cuda.split('.')[0]}", f"{release.cudnn}-1")
    return Deb(f"libcudnn{major}", f"{release.cudnn}-1+cuda{release.cuda.rpartition('.')[0]}")


def _tensorrt(release: Release, cudnn: Deb) -> tuple[Deb, Deb, Deb, Deb, Deb]:
    tensorrt = release.tensorrt
    major = tensorrt.numbers[0]
    suffix = f"-1+cuda{tensorrt.cuda}"
    # Up to 8.5 only the meta package has the build number.
    version = (
        tensorrt.version if tensorrt.numbers >= (8, 6) else tensorrt.version.rpartition(".")[0]
    ) + suffix
    older = [f"libnvinfer{number}" for number in (6, 7) if number < major]
    library = Deb(f"libnvinfer{major}", version, relations={"Depends": [cudnn.name], "Replaces": older})
    plugins = Deb(f"libnvinfer-plugin{major}", version, relations={"Depends": [library.exactly]})
    path = "/usr/bin/trtexec" if release.major >= 39 else "/usr/src/tensorrt/bin/trtexec"
    trtexec = program(
        "trtexec",
        version=tensorrt.numbers,
        dla_loadables=tensorrt.dla_loadables,
        dla_slowness=tensorrt.dla_slowness,
    )
    needs = [library.exactly, plugins.exactly]
    tools = Deb("libnvinfer-bin", version, files={path: trtexec}, relations={"Depends": needs})
    bindings = Deb("python3-libnvinfer", version, files=_bindings(release), relations={"Depends": needs})
    parts = [*needs, tools.exactly, bindings.exactly]
    meta = Deb("tensorrt", tensorrt.version + suffix, relations={"Depends": parts})
    return library, plugins, tools, bindings, meta


def _bindings(release: Release) -> dict[str, str]:
    tensorrt, folder = release.tensorrt, f"{PREFIX}/lib/python{release.python}/site-packages/tensorrt"
    library = program(
        "tensorrt_library",
        version=tensorrt.numbers,
        dla_loadables=tensorrt.dla_loadables,
        dla_slowness=tensorrt.dla_slowness,
        dla_context_ms=tensorrt.dla_context_ms,
    )
    source = (Path(__file__).with_name("onboard") / "tensorrt_bindings.py").read_text(encoding="utf-8")
    return {f"{folder}/__init__.py": source, f"{folder}/library": library}


def _nsys(version: str, misses_dla: bool) -> Deb:
    path = f"/opt/nvidia/nsight-systems/{version}/target-linux-tegra-armv8/nsys"
    nsys = program("nsys", version=version, misses_dla=misses_dla)
    return Deb(f"nsight-systems-{version}", f"{version}-1", files={path: nsys})


def _deepstream(release: Release, version: str, needs: list[Deb], installed: bool) -> Deb:
    name = f"deepstream-{version.rpartition('.')[0]}"
    text = f"Version: {version.removesuffix('.0')}\nGCID: {release.gcid}\nEABI: \nDATE: {release.date}\n"
    return Deb(
        name,
        f"{version}-1",
        files={f"/opt/nvidia/deepstream/{name}/version": text},
        relations={"Depends": [deb.name for deb in needs]},
        postinst=f"ln -sfn {name} /opt/nvidia/deepstream/deepstream",
        installed=installed,
    )
