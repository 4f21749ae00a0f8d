"""`adopt` with a pattern, and with groups that declare something already."""

import pytest
import yaml

BOARDS = ["xavier-nx-35.4.1:2"]
ONE, TWO = "xavier-nx-35.4.1-1", "xavier-nx-35.4.1-2"


@pytest.fixture(autouse=True)
def cameras(work):
    work.sh("nvpmodel -m 8", ONE)
    work.sh("nvpmodel -m 2", TWO)
    inventory = yaml.safe_load(work.inventory.read_text())
    work.write("inventory.yml", yaml.safe_dump(inventory | {"cameras": {"hosts": {ONE: None, TWO: None}}}))


def written(work):
    files = sorted(work.folder.glob("*_vars/*.yml"))
    return {f"{file.parent.name}/{file.stem}": yaml.safe_load(file.read_text()) for file in files}


def test_what_boards_share_goes_to_their_group_and_a_plan_is_empty(work):
    work.write(f"host_vars/{TWO}.yml", "own: 1")
    assert "--force" in work.run("adopt", "xavier*").expect(2).stderr
    assert list(written(work)) == [f"host_vars/{TWO}"]
    work.run("adopt", "xavier*", "--force").expect(0)
    files = written(work)
    assert files.pop("group_vars/cameras")["jetson_l4t"] == "35.4.1"
    assert files == {
        f"host_vars/{ONE}": {"jetson_power_mode": "MODE_20W_6CORE"},
        f"host_vars/{TWO}": {"jetson_power_mode": "MODE_15W_6CORE"},
    }
    assert set(work.plan().expect(0).statuses.values()) == {"ok"}
    # The file that is replaced does not count as the group's word.
    assert work.run("adopt", "cameras", "--force").report["variables"]["jetson_l4t"] == "35.4.1"


def test_what_a_group_declares_is_never_overridden(work):
    work.declare(jetson_l4t="35.4.1", jetson_power_mode="MODE_20W_6CORE")
    result = work.run("adopt", TWO).expect(0)
    assert (
        not {"jetson_l4t", "jetson_bsp_pin", "jetson_power_mode"} & written(work)[f"host_vars/{TWO}"].keys()
    )
    pin, mode = (
        one["message"] for one in result.host["findings"] if one["rule"] == "group-declares-otherwise"
    )
    assert pin.startswith("jetson_bsp_pin is false on this board")
    assert "MODE_15W_6CORE" in mode
    assert mode.endswith("group_vars/all.yml:2:1 makes it MODE_20W_6CORE")


def test_no_file_is_written_while_a_board_of_the_group_is_away(work):
    work.lab.fault(TWO, "cut-link")
    result = work.run("adopt", "cameras")
    work.lab.fault(TWO, "clear")
    assert (result.code, written(work)) == (4, {})
