"""What `init` refuses, before it reaches a board or writes a file."""

import pytest

from jetprov.cli.commands.init import Init
from jetprov.cli.run.init import run_init
from jetprov.errors import InputError


@pytest.mark.parametrize("address", ["cam:0", "cam:99999", "{{x}}@cam", "two words"])
def test_a_wrong_address_is_blamed_on_its_flag(tmp_path, address):
    with pytest.raises(InputError, match=r"--from: .* is not the address"):
        run_init(Init(folder=tmp_path / "new", board=address))
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", ["all/power.yml", "all.yaml"])
def test_variables_under_another_name_are_not_hidden(tmp_path, name):
    (file := tmp_path / "group_vars" / name).parent.mkdir(parents=True)
    file.write_text("jetson_clocks: true")
    with pytest.raises(InputError, match="already has group_vars/all"):
        run_init(Init(folder=tmp_path))
