import json

import pytest

from tests.modules.docker.boards import ORIN

BOARDS = [ORIN]
FILE = "/etc/docker/daemon.json"
INFO = "docker info -f '{{.DefaultRuntime}} {{.DockerRootDir}}'"


def test_the_settings_take_effect_the_data_moves_and_both_go_back(work):
    work.sh(f"""echo '{{"max-concurrent-downloads": 1}}' > {FILE}; systemctl restart docker
        docker run -d --init --name app -v data:/data lab/tensorrt:host sleep 9999
        docker exec app sh -c 'echo before > /data/file'""")
    settings = {"default_runtime": "nvidia", "data_root": "/opt/app/docker", "log_max_size": "10m"}
    work.declare(jetson_docker=settings | {"log_max_files": 3})
    assert work.apply().expect(0).tasks["Set up Docker"] == "changed"
    assert json.loads(work.sh(f"cat {FILE}")) == {
        "max-concurrent-downloads": 1,
        "runtimes": {"nvidia": {"path": "nvidia-container-runtime", "runtimeArgs": []}},
        "default-runtime": "nvidia",
        "data-root": "/opt/app/docker",
        "log-opts": {"max-size": "10m", "max-file": "3"},
    }
    assert work.sh(INFO) == "nvidia /opt/app/docker"
    assert work.sh("docker run --rm lab/tensorrt:host ls /dev/nvhost-ctrl-nvdla0")
    work.sh("docker exec app sh -c 'echo after >> /data/file'")
    assert work.plan().tasks["Set up Docker"] == "ok"

    work.run("rollback").expect(0)
    assert (work.sh(INFO), work.sh(f"cat {FILE}")) == (
        "runc /var/lib/docker",
        '{"max-concurrent-downloads": 1}',
    )
    assert work.sh("docker exec app cat /data/file") == "before\nafter"
    assert "is not empty" in work.apply().expect(1).host["message"]


@pytest.mark.long
def test_settings_that_docker_refuses_are_taken_back(work):
    # Docker refuses a setting that is also given as a flag.
    work.sh(f"""echo '{{}}' > {FILE}; sed -i 's/"$/ --default-runtime=runc"/' /etc/default/docker
        systemctl restart docker; docker run -d --init --name app lab/tensorrt:host sleep 9999""")
    work.declare(jetson_docker={"default_runtime": "nvidia"})
    try:
        assert "both as a flag and in the configuration file" in work.apply().expect(1).host["message"]
        assert (work.sh(f"cat {FILE}"), work.sh("docker ps --format '{{.Names}}'")) == ("{}", "app")
    finally:
        work.sh("sed -i 's/ --default-runtime=runc//' /etc/default/docker")


@pytest.mark.long
def test_docker_is_pinned_like_a_component(work):
    work.sh(f"echo '{{}}' > {FILE}")
    work.declare(jetson_packages={"docker": "27.5"})
    assert "20.10.24" in work.plan().stdout
    work.declare(jetson_packages={"docker": "20.10"})
    work.apply().expect(0)
    assert work.sh("apt-mark showhold") == "docker.io"
    assert work.plan().expect(0).host["status"] == "ok"
