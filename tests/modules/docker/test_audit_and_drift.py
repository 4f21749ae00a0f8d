import pytest

from tests.modules.docker.boards import ORIN, SERVE

BOARDS = [ORIN]
RUN = f"docker run -d --restart always --name {{}} sh -c '{SERVE[2]}'"


@pytest.mark.long
def test_an_audit_knows_each_containers_tensorrt_and_release(work):
    work.sh("""cp /opt/models/resnet50-gpu.engine /opt/app/hosts.engine
        docker run --rm --runtime nvidia -v /opt:/opt/board lab/tensorrt:other \\
            /usr/src/tensorrt/bin/trtexec --onnx=/opt/board/models/resnet50.onnx --duration=0 \\
            --saveEngine=/opt/board/app/own.engine
        docker tag lab/tensorrt:other l4t-app:r36.2.0
        echo 'lib, /usr/lib/libnvdla_compiler.so' >> /etc/nvidia-container-runtime/*.d/l4t.csv""")
    work.sh(RUN.format("app -v /opt/app:/models l4t-app:r36.2.0"))
    found = {(one["rule"], one["subject"]) for one in work.run("audit").host["findings"]}
    assert {one for one in found if one[0].startswith(("container", "image-other", "engine"))} == {
        ("container-engine-other-tensorrt", "/opt/app/hosts.engine"),
        ("container-library-missing", "/usr/lib/libnvdla_compiler.so"),
        ("image-other-l4t", "app"),
    }


def test_another_image_is_drift_and_a_passing_container_is_not(work):
    work.sh(RUN.format("app lab/tensorrt:host"))
    work.run("drift", "--accept").expect(0)
    work.sh("docker rm -f app; docker run --name job lab/tensorrt:host true")
    work.sh(RUN.format("app lab/tensorrt:other"))
    (difference,) = work.run("drift").host["differences"]
    assert (difference["key"], difference["found"]) == (
        "container:app",
        f"image {work.sh('docker images -q lab/tensorrt:other')}",
    )
