import subprocess
import sys

PROGRAM = """
import dataclasses, inspect, pytest
from jetprov.cli.dataclass_methods import compile_on_first_call

compile_on_first_call()

@dataclasses.dataclass(frozen=True, order=True)
class Version:
    major: int
    note: str = dataclasses.field(default="", compare=False, repr=False)

assert Version(1, "a") == Version(1, "b") != Version(2) > Version(1)
assert len({Version(1, "a"), Version(1, "b"), Version(2)}) == 2
assert repr(dataclasses.replace(Version(1, "secret"), major=3)) == "Version(major=3)"
assert list(inspect.signature(Version).parameters) == ["major", "note"]
pytest.raises(dataclasses.FrozenInstanceError, setattr, Version(1), "major", 2)
pytest.raises(dataclasses.FrozenInstanceError, delattr, Version(1), "major")
"""


def test_methods_that_are_compiled_late_do_the_same():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
