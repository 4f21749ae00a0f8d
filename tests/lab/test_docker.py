import pytest

from jetprov.lab.profiles import load_profile, profile_names

ORIN = "agx-orin-35.4.1-docker"
RUN = "docker run --rm --network none -v /opt/models:/opt/models"
TRTEXEC = "/usr/src/tensorrt/bin/trtexec --iterations=1 --duration=0 --warmUp=0 --loadEngine=/opt/models"
VERSION = "python3 -c 'import tensorrt; print(tensorrt.__version__)'"


@pytest.fixture(scope="module")
def sh(start_module_lab):
    lab = start_module_lab(ORIN)
    return lambda script: lab.sh(f"{ORIN}-1", script, check=False)


def test_only_the_nvidia_runtime_gives_a_container_the_listed_files(sh):
    dla = f"lab/tensorrt:host {TRTEXEC}/resnet50-dla.engine --useDLACore=0"
    assert "&&&& PASSED" in sh(f"{RUN} --runtime nvidia {dla}").stdout
    look = "lab/tensorrt:host ls /dev/nvhost-ctrl-nvdla0"
    assert "No such file" in sh(f"{RUN} {look}").stderr
    assert "No such file" in sh(f"{RUN} --runtime nvidia -e NVIDIA_VISIBLE_DEVICES=void {look}").stderr


def test_the_other_image_cannot_load_the_hosts_engine(sh):
    other = sh(f"{RUN} --runtime nvidia lab/tensorrt:other {TRTEXEC}/resnet50-gpu.engine")
    assert "&&&& FAILED TensorRT.trtexec [TensorRT v8602]" in other.stdout + other.stderr


def test_a_privileged_container_is_as_confined_as_its_board(sh):
    look = "grep -h -e CapBnd -e ' /proc/sys ' -e ' /sys ' /proc/self/status /proc/mounts"
    capabilities, *mounts = sh(f"{RUN} --privileged lab/tensorrt:host {look}").stdout.splitlines()
    of_the_board = sh("grep CapBnd /proc/self/status").stdout
    assert int(capabilities.split()[1], 16) & ~int(of_the_board.split()[1], 16) == 0
    assert sorted(line.split(",")[0] for line in mounts) == ["proc /proc/sys proc ro", "tmpfs /sys tmpfs rw"]


@pytest.mark.long
def test_every_docker_profile_has_its_images_a_registry_and_compose(start_lab):
    names = sorted(set(profile_names(with_docker=True)) - set(profile_names()))
    lab = start_lab(*names)
    for name in names:
        profile = load_profile(name)
        versions = {"host": profile.release.tensorrt, "other": profile.docker.other_tensorrt}
        for tag in filter(versions.get, versions):
            found = lab.sh(f"{name}-1", f"{RUN} --runtime nvidia lab/tensorrt:{tag} {VERSION}").stdout
            assert found.strip() == versions[tag].version
        script = """docker tag lab/tensorrt:host localhost:5000/app && docker push localhost:5000/app &&
            systemctl is-system-running && docker compose version --short"""
        assert lab.sh(f"{name}-1", script).stdout.splitlines()[-1].startswith("2.")
