import re

import pytest

from tests.lab.shapes import shape

TRTEXEC = "/usr/src/tensorrt/bin/trtexec --duration=0 --warmUp=0 --iterations=11"
ONE_CONTEXT = """python3 -c "
import tensorrt
runtime = tensorrt.Runtime(tensorrt.Logger())
engine = runtime.deserialize_cuda_engine(open('/opt/models/yolo-dla.engine', 'rb').read())
print(hasattr(runtime, 'DLA_core'), engine.create_execution_context())"
"""


@pytest.mark.parametrize(
    ("host", "sample"),
    [
        ("nano-32.7.4-1", "nano_r32_root"),
        ("agx-orin-35.4.1-1", "agx_orin_r35_list_root"),
        ("orin-nx-39.2.0-1", "orin_nano_r39.2_root"),
        ("thor-38.4.0-1", "thor_r38.4_root"),
    ],
)
def test_each_word_of_tegrastats_has_the_shape_of_a_real_one(fleet, samples, host, sample):
    def words(text):
        return set(re.sub(r"\[.*?\]", "[]", shape(text.replace("@-", "@"))[0]).split())

    ours = fleet.sh(host, "tegrastats --interval 10 | head -n 1").stdout
    assert words(ours) <= words((samples / f"power/tegrastats/{sample}.txt").read_text())


def test_the_bindings_of_tensorrt_7_refuse_a_context_as_the_library_does(fleet, samples):
    done = fleet.sh("agx-xavier-32.4.3-1", ONE_CONTEXT)
    real = (samples / "tensorrt/trt7.1-xavier-dla-context-failure-api.txt").read_text().replace("…", "..")
    assert done.stdout == "False None\n"
    assert shape(done.stderr.replace("[TensorRT] ERROR: ", "")) == shape(real)


def test_nsys_counts_a_submission_for_each_loadable_and_inference(fleet, samples):
    script = f"""PATH=$PATH:$(echo /opt/nvidia/nsight-systems/*/target-*); cd $(mktemp -d)
    nsys profile --trace=nvtx,cudla -o run {TRTEXEC} --loadEngine=/opt/models/yolo-dla.engine > /dev/null
    nsys stats -q -r nvtx_sum -f csv run.nsys-rep; rm -r $PWD"""
    ours = fleet.sh("agx-orin-35.4.1-1", script).stdout.splitlines()
    real = (samples / "tensorrt/nsys2023.2-orin-dla-nvtx_sum.csv").read_text().strip().splitlines()
    assert ours[0] == real[0]
    assert {(row.split(",")[2], row.split(",")[-1]) for row in ours} < {
        (row.split(",")[2], row.split(",")[-1]) for row in real
    }
