import pytest

from jetprov.jetson.apt import Transaction
from jetprov.jetson.apt_guard import against_declaration, desktop_driver
from jetprov.jetson.pins import Declaration

OLD, NEW = "36.4.3-20250107174145", "36.4.7-20250918154033"
L4T = Declaration("36.4.3")
TENSORRT = Declaration(packages={"tensorrt": "10.3"})


def moving(name, old, new):
    return Transaction({name: new} if new else {}, [] if new else [name], {name: old} if old else {})


@pytest.mark.parametrize(
    ("declared", "move", "is_refused"),
    [
        (Declaration(), ("nvidia-l4t-core", OLD, NEW), False),
        (Declaration("unpinned"), ("nvidia-l4t-core", OLD, NEW), False),
        (L4T, ("nvidia-l4t-core", OLD, NEW), True),
        (L4T, ("nvidia-l4t-cuda", OLD, None), True),
        (L4T, ("nvidia-l4t-camera", None, NEW), True),
        (L4T, ("nvidia-l4t-camera", None, OLD), False),
        (L4T, ("curl", "1", "2"), False),
        (
            Declaration("36.4.3", packages={"nvidia-l4t-camera": "unpinned"}),
            ("nvidia-l4t-camera", OLD, NEW),
            False,
        ),
        (Declaration(kernel="5.15.148-tegra"), ("nvidia-l4t-kernel", OLD, NEW), True),
        (TENSORRT, ("libnvinfer10", "10.3.0.30-1", "10.7.0.23-1"), True),
        (TENSORRT, ("libnvinfer10", "10.3.0.26-1", "10.3.0.30-1"), False),
        (TENSORRT, ("libnvinfer11", None, "11.0.0-1"), True),
        (TENSORRT, ("nvidia-tensorrt", None, "6.2+b77"), False),
        (Declaration(packages={"cuda": "12.6"}), ("cuda-cudart-12-9", None, "12.9.1-1"), False),
        (Declaration(packages={"docker-ce": "27"}), ("docker-ce", "5:26.1-1", "5:27.5-1"), False),
        (Declaration(packages={"docker-ce": "27"}), ("docker-ce", "5:27.5-1", "5:28.0-1"), True),
    ],
)
def test_a_declared_version_binds_apt_without_a_pin(declared, move, is_refused):
    refusal = against_declaration(moving(*move), declared, "36.4.3")
    assert move[0] in refusal.message if is_refused else refusal is None


def test_the_desktop_driver_comes_only_when_it_is_named():
    planned = moving("libnvidia-compute-535", None, "535.1")
    assert "libnvidia-compute-535" in desktop_driver(planned, ["nvidia-cuda-toolkit"]).message
    assert desktop_driver(planned, ["libnvidia-compute-*"]) is None
    assert desktop_driver(moving("libnvidia-container1", None, "1.16"), []) is None
