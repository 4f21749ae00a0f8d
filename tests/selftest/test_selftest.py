"""`selftest` on lab boards, and its bundles played back."""

import inspect
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import InputError
from jetprov.lab.profiles import profile_names
from jetprov.selftest.anonymize import Scrubber
from jetprov.selftest.bundle import load_bundle
from jetprov.selftest.examination import EVERY_ASSUMPTION
from jetprov.selftest.run import replay
from tests.driving import Workspace, jetprov

PRIVATE = ("cam-lobby", "maria", "hunter2", "mirror.acme.test", "10.20.30.40", "1423021012345", "acme-")
PLANT = """
    hostname cam-lobby 2>/dev/null; useradd --uid 1500 maria
    echo '# maria on 10.20.30.40, serial 1423021012345, cam-lobby' >> /boot/extlinux/extlinux.conf
    echo '# deb https://maria:hunter2@mirror.acme.test/l4t r35.4 main' \
        >> /etc/apt/sources.list.d/nvidia-l4t-apt-source.list
    printf '1423021012345\\0' > /sys/firmware/devicetree/base/serial-number
    rm /dev/nvhost-ctrl-nvdla1
    cp /opt/models/resnet50-gpu.engine /opt/acme-faces.engine
    echo 'Start-Date: 2026-01-02  03:04:05\nCommandline: apt install x\nInstall: acme-app:arm64 (1.0)' \
        >> /var/log/apt/history.log
    mkdir -p /var/tmp/acme-cache/0/1 && seq 100 > /var/tmp/acme-cache/0/1/0123456789abcd
    echo '[Service]\nEnvironment=CUDA_CACHE_PATH=/var/tmp/acme-cache\nExecStart=/bin/true' \
        > /etc/systemd/system/acme-app.service
"""
# sudo itself marks the home at its first use.
WRITTEN = "find / -xdev -type f -newer /tmp/mark -not -path '/var/log/*' -not -name .sudo_as_admin_successful"


def statuses(checks):
    return {check["assumption"]: check["status"] for check in checks}


def test_a_board_is_examined_untouched_and_its_scrubbed_bundle_stands_in_for_it(start_lab, tmp_path):
    work = Workspace(start_lab("agx-orin-35.4.1"), tmp_path)
    work.sh(f"{PLANT}\ntouch /tmp/mark")
    host = work.run("selftest", "-o", tmp_path / "out").expect(3).host
    assert work.sh(WRITTEN) == ""
    live = statuses(host["assumptions"])
    assert live == dict.fromkeys(EVERY_ASSUMPTION, "holds") | {
        "dla": "broken",
        "service-caches": "broken",
    }
    dla, cache = host["findings"]
    assert "2 in the catalogue, 1 in /dev" in dla["evidence"]
    assert cache["evidence"] == "1 entries have an unknown format"

    (saved,) = (tmp_path / "out").iterdir()
    text = saved.read_text()
    assert "# user on 192.0.2.1, serial 0000000000000, board" in text
    assert [word for word in (*PRIVATE, work.lab.password) if word in text] == []
    again = jetprov("selftest", "--replay", saved, "--json").expect(3).report
    assert statuses(again["assumptions"]) == live

    bundle = json.loads(text)
    bundle["entries"] = [one for one in bundle["entries"] if "tegrastats" not in str(one["question"])]
    for entry in bundle["entries"]:
        if entry["question"].get("path") == "/etc/nvpmodel.conf":
            entry["answer"]["value"] = "a format of the future"
    saved.write_text(json.dumps(bundle))
    replayed = statuses(check.model_dump() for check in load_bundle(saved).replay())
    assert replayed == live | {"tegrastats-line": "not_checked", "power-modes": "broken"}

    # An earlier jetprov did not know every assumption, and asked other questions.
    bundle["checks"] = [one for one in bundle["checks"] if one["assumption"] != "root-slots"]
    bundle["entries"] = [one for one in bundle["entries"] if "rootfs" not in str(one["question"])]
    saved.write_text(json.dumps(bundle))
    del live["root-slots"]
    assert statuses(check.model_dump() for check in load_bundle(saved).replay()) == live | {
        "power-modes": "broken"
    }


@pytest.mark.long
def test_every_assumption_holds_on_every_profile(start_lab, tmp_path):
    work = Workspace(start_lab(*profile_names()), tmp_path)
    hosts = work.run("selftest", "-o", tmp_path / "out").expect(0).hosts
    assert [host["findings"] for host in hosts.values()] == [[]] * len(hosts)


def test_what_held_on_a_real_board_still_holds(samples):
    bundles = sorted(samples.glob("selftest/*.json"))
    if not bundles:
        pytest.skip("no bundle from a real board is in ../shared/samples/selftest")
    for bundle in map(load_bundle, bundles):
        held = {check.assumption for check in bundle.checks if check.status == "holds"}
        assert [one for one in bundle.replay() if one.assumption in held and one.status == "broken"] == []


def test_a_file_that_is_no_bundle_is_refused(tmp_path):
    (tmp_path / "report.json").write_text('{"format": 1, "hosts": {}}')
    assert "not a bundle" in jetprov("selftest", "--replay", tmp_path / "report.json").expect(2).stderr
    (tmp_path / "empty.json").write_text('{"jetprov": "1", "is_root": true, "entries": []}')
    with pytest.raises(InputError, match=r"empty\.json"):
        replay(tmp_path / "empty.json")


def test_the_manual_states_every_assumption():
    page = (Path(__file__).parents[2] / "docs/evidence.md").read_text()
    for name, check in EVERY_ASSUMPTION.items():
        assert f"| `{name}` | {inspect.getdoc(check).removesuffix('.')} |" in page


def test_a_name_goes_in_any_letter_case_unless_it_is_a_module_s():
    scrub = Scrubber({"Cam-Lobby": "board", "orin": "user"})
    assert scrub("CAM-LOBBY, cam-lobby: jetson-orin-nano") == "board, board: jetson-orin-nano"


@pytest.mark.parametrize(
    "text",
    [
        "ii  libnvinfer10 10.3.0.30-1+cuda12.5",
        '"version" : "10.9.0.58"',
        "deb https://repo.download.nvidia.com/jetson/common r35.4 main",
        "nvidia-l4t-core CPU [1%@729] cpu@45.5C 12:49:26",
        "camera and webcam",
    ],
)
def test_scrubbing_keeps_what_parsers_need(text):
    assert Scrubber({"nvidia": "user", "cam": "board"})(text) == text


@given(
    st.one_of(
        st.ip_addresses(v=4).map(str),
        st.ip_addresses(network="2a00::/12").map(str).filter(lambda address: address[-1] != ":"),
        st.uuids(version=4).map(str),
        st.binary(min_size=6, max_size=6).map(lambda raw: raw.hex(":")),
        st.from_regex(r"[a-z]{3,9}@[a-z]{3,9}\.com", fullmatch=True),
    ),
    st.sampled_from(["{}", "ip={} quiet", "at {}.", "({})"]),
)
def test_scrubbing_leaves_no_address(address, line):
    assert address not in Scrubber({})(line.format(address)).replace("2001:db8::1", "")
