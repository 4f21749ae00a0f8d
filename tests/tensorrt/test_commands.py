"""The flags that TensorRT 11 removed or turned around, by its samples/common/sampleOptions.cpp."""

import pytest

from jetprov.tensorrt.commands import BuildSettings, Pace, Subject, build_flags, inference


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_tensorrt_11_is_given_no_precision(precision):
    assert f"--{precision}" in build_flags(BuildSettings(precision), (10, 16))
    assert build_flags(BuildSettings(precision), (11, 0)) == ["--skipInference"]


def test_tensorrt_11_is_timed_as_earlier_versions_are():
    before, after = (set(inference(Subject("a"), Pace(), release)) for release in ((10, 16), (11, 0)))
    assert after - before == {"--includeDataTransfers", "--noCudaGraph", "--noSpinWait"}
