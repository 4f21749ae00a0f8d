"""The apt module on a lab board with a pinned BSP and a small repository of ordinary packages."""

import pytest

from tests.driving import Workspace
from tests.modules.jetson.boards import ALL_PACKAGES, files, rules, said, version

REPOSITORY = """
mkdir -p /srv/own && cd /srv/own
build() {
    mkdir -p tree/DEBIAN
    printf 'Package: %s\\nVersion: %s\\nArchitecture: all\\nMaintainer: lab\\nDescription: x\\n%b' "$@" \
        >tree/DEBIAN/control
    deb=$1_$(echo $2 | tr : -)_all.deb
    dpkg-deb -Znone -b tree $deb >/dev/null
    cat tree/DEBIAN/control
    printf 'Filename: ./%s\\nSize: %s\\nSHA256: %s\\n\\n' $deb $(stat -c %s $deb) \
        $(sha256sum <$deb | cut -c-64)
}
{
    build tool 1.0 'Depends: libtool-data\\n'; build tool 2.0 'Depends: libtool-data\\n'
    build libtool-data 1.0 ''
    build plugin 1.0 'Depends: tool (>= 2.0)\\n'
    build driver 1.0 'Depends: nvidia-l4t-cuda (>= 36.4.7)\\n'
} >Packages
build loose 1:3.0 '' >/dev/null
echo 'deb [trusted=yes] copy:/srv/own ./' >/etc/apt/sources.list.d/own.list
"""


@pytest.fixture(scope="module")
def work(start_module_lab, tmp_path_factory):
    work = Workspace(start_module_lab("orin-nano-36.4.3"), tmp_path_factory.mktemp("apt"))
    work.sh(REPOSITORY)
    return work


def results(result):
    return [(task["status"], task["after"]) for task in result.host["tasks"]]


def test_a_plan_leaves_apts_files_alone_and_warns_of_an_unpinned_bsp(work):
    play = work.playbook("""
        - apt: {name: tool, update_cache: true}
        - apt: {upgrade: dist}
        """)
    before = files(work, None)
    result = work.plan(play).expect(0)
    assert files(work, None) == before
    assert [status for status, _ in results(result)] == ["changed", "changed"]
    assert "unpinned-bsp-moves" in rules(result.host)
    assert not result.host["tasks"][1]["undoable"]


def test_ordinary_work_goes_round_a_pinned_bsp_and_is_undone(work):
    pin = work.playbook("""
        - jetson_bsp: {l4t: 36.4.3, packages: {tensorrt: "10.3", cuda: "12.6"}}
        - apt: name=tool=1.0 update_cache=yes
        """)
    assert results(work.apply(pin).expect(0))[1] == ("changed", {"tool": "1.0", "libtool-data": "1.0"})
    before = work.sh(ALL_PACKAGES)
    play = work.playbook("""
        - apt: {name: [tool], cache_valid_time: 3600}
        - apt: {upgrade: yes}
        - apt: {pkg: "tool, nvidia-l4t-kernel", state: latest}
        - apt: {name: nvidia-l4t-kernel-headers}
        - apt: {deb: /srv/own/loose_1-3.0_all.deb}
        - apt: {deb: /srv/own/loose_1-3.0_all.deb}
        - apt: {name: [tool, never-heard-of], state: absent, autoremove: true}
        """)
    assert results(work.apply(play).expect(0)) == [
        ("ok", {}),
        ("changed", {"tool": "2.0"}),
        ("ok", {}),
        ("changed", {"nvidia-l4t-kernel-headers": "5.15.148-tegra-36.4.3-20250107174145"}),
        ("changed", {"loose": "1:3.0"}),
        ("ok", {}),
        ("changed", {"tool": "absent", "libtool-data": "absent"}),
    ]
    work.run("rollback").expect(0)
    assert work.sh(ALL_PACKAGES) == before


def test_no_argument_moves_a_pin_and_the_refusal_names_the_packages(work):
    before = work.sh(f"apt-mark hold tool >/dev/null; {ALL_PACKAGES}")
    refused = {
        "{name: nvidia-l4t-cuda=36.4.7*, force: true}": "pinned packages: nvidia-l4t-camera (36.4.7-",
        "{name: driver}": "nvidia-l4t-cuda (36.4.7-",
        "{name: libnvinfer10, state: absent, allow_change_held_packages: true}": "libnvinfer10 (removed)",
        "{name: nvidia-l4t-jetson-multimedia-api=36.4.7*}": "nvidia-l4t-jetson-multimedia-api (36.4.7-",
        "{name: tool=2.0}": "held packages: tool",
        "{name: no-such-thing, update_cache: true}": "Unable to locate package no-such-thing",
    }
    play = work.playbook("".join(f"- {{apt: {task}, ignore_errors: true}}\n" for task in refused))
    tasks = work.apply(play).host["tasks"]
    for task, expected in zip(tasks, refused.values(), strict=True):
        assert task["status"] == "failed"
        assert expected in task["message"]
    assert work.sh(ALL_PACKAGES) == before


def test_a_held_lock_is_waited_for_and_its_holder_named(work):
    work.lab.fault(work.lab.hosts[0], "apt-lock")
    deb = "deb: /srv/own/loose_1-3.0_all.deb"
    host = work.apply(work.playbook(f"- apt: {{{deb}, lock_timeout: 1}}")).expect(1).host
    assert "(unattended-upgr), still after 1 s" in said(host, "apt")

    work.lab.fault(work.lab.hosts[0], "clear")
    # This holder lets go once jetprov is waiting for it.
    hold = """import fcntl, time; lock = open("/var/lib/dpkg/lock-frontend", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
open("/run/holding", "w").close()
while "waiting" not in open("/var/lib/jetprov/apt.log").read(): time.sleep(0.1)"""
    work.sh(f""": > /var/lib/jetprov/apt.log; systemd-run -q python3 -c '{hold}'
        until [ -e /run/holding ]; do sleep 0.1; done""")
    work.apply(work.playbook(f"- apt: {{{deb}}}")).expect(0)
    assert version(work, None, "loose") == "1:3.0"


def test_an_installation_in_progress_is_not_taken_for_a_broken_one(work):
    work.lab.fault(work.lab.hosts[0], "apt-lock")
    work.sh("touch /var/lib/dpkg/updates/0000")
    host = work.apply(work.playbook("- apt: {upgrade: yes, lock_timeout: 0}")).expect(1).host
    work.sh("rm /var/lib/dpkg/updates/0000")
    work.lab.fault(work.lab.hosts[0], "clear")
    assert "(unattended-upgr), still after 0 s" in said(host, "apt")


def test_an_undo_does_not_remove_what_has_come_to_need_the_new_version(work):
    work.sh("apt-get update; apt-get install --yes tool=1.0; apt-mark unhold tool")
    work.apply(work.playbook("- apt: {name: tool=2.0}")).expect(0)
    work.sh("apt-get install --yes plugin")
    assert "would also replace or remove: plugin" in work.run("rollback").expect(1).stdout
    assert version(work, None, "plugin") == "1.0"


def test_an_update_fails_while_a_source_is_out_of_reach_and_the_lists_stay_old(work):
    dead = "deb [trusted=yes] http://127.0.0.1:9/ ./"
    work.sh(f"echo '{dead}' >/etc/apt/sources.list.d/dead.list; touch -d @1000000000 /var/lib/apt/lists")
    work.sh("echo 'Acquire::Retries 0;' >/etc/apt/apt.conf.d/no-retries")
    host = work.apply(work.playbook("- apt: {cache_valid_time: 3600}")).expect(1).host
    assert work.sh("rm /etc/apt/sources.list.d/dead.list; stat -c %Y /var/lib/apt/lists") == "1000000000"
    assert "Failed to fetch http://127.0.0.1:9/" in said(host, "apt")

    # Like apt 1.6.12, this one takes no notice of APT::Update::Error-Mode.
    older = 'for word; do shift; case $word in *Error-Mode*) ;; *) set -- "$@" "$word" ;; esac; done'
    work.sh(f"""printf '%s\\n' '#!/bin/sh' '{older}' 'exec /usr/bin/apt-get "$@"' >/usr/local/bin/apt-get
        chmod +x /usr/local/bin/apt-get""")
    work.apply(work.playbook(f"- apt_repository: {{repo: '{dead}'}}")).expect(1)
    assert not work.sh("rm /usr/local/bin/apt-get; grep -r 127.0.0.1:9 /etc/apt", check=False)


def test_a_package_of_another_architecture_is_one_of_its_own(work):
    native = work.sh("dpkg --print-architecture")
    work.sh(f"""dpkg --add-architecture armhf; mkdir -p /srv/multi/tree/DEBIAN; cd /srv/multi
        for name in libboth libnew vendor_tool; do for arch in {native} armhf; do
            printf '%s\\n' "Package: $name" 'Version: 1' "Architecture: $arch" 'Multi-Arch: same' \
                'Maintainer: lab' 'Description: x' | tee tree/DEBIAN/control
            deb=$name-$arch.deb; dpkg-deb --nocheck -Znone -b tree $deb >/dev/null 2>&1
            printf 'Filename: ./%s\\nSize: %s\\nSHA256: %s\\n\\n' $deb $(stat -c %s $deb) \
                $(sha256sum <$deb | cut -c-64)
        done; done >Packages
        echo 'deb [trusted=yes] copy:/srv/multi ./' >/etc/apt/sources.list.d/multi.list
        dpkg -i libboth-{native}.deb vendor_tool-{native}.deb
        echo vendor_tool hold | dpkg --set-selections""")
    before = work.sh(ALL_PACKAGES)
    play = work.playbook(f"""
        - apt: {{name: "libboth:armhf", state: absent, update_cache: true}}
        - apt: {{name: ["libboth:{native}", vendor_tool]}}
        - apt: {{name: ["libboth:armhf", libnew, "libnew:armhf"]}}
        - apt: {{name: "libboth:armhf=1"}}
        """)
    assert results(work.apply(play).expect(0)) == [
        ("ok", {}),
        ("ok", {}),
        ("changed", {"libboth:armhf": "1", "libnew": "1", "libnew:armhf": "1"}),
        ("ok", {}),
    ]
    work.run("rollback").expect(0)
    assert work.sh(ALL_PACKAGES) == before


def test_a_source_in_a_deb822_file_is_seen_and_removed(work):
    stanza = "Types: deb\nURIs: copy:/srv/own copy:/srv/other\nSuites: ./\nTrusted: yes"
    path = "/etc/apt/sources.list.d/own.sources"
    work.sh(f"cp -r /srv/own /srv/other; rm /etc/apt/sources.list.d/own.list; echo '{stanza}' >{path}")
    play = work.playbook("""
        - apt_repository: {repo: "deb copy:/srv/own/ ./"}
        - apt_repository: {repo: "deb copy:/srv/other ./", state: absent}
        """)
    assert [status for status, _ in results(work.apply(play).expect(0))] == ["ok", "changed"]
    in_force = work.sh("apt-cache policy")
    assert ("/srv/own" in in_force, "/srv/other" in in_force) == (True, False)
    work.run("rollback").expect(0)
    assert work.sh(f"cat {path}") == stanza


def test_a_declared_version_guards_a_board_that_is_not_pinned(work):
    work.sh("rm -f /etc/apt/preferences.d/jetprov-*; apt-mark unhold $(apt-mark showhold); apt-get update")
    work.declare(jetson_l4t="36.4.3")
    play = work.playbook("""
        - {apt: {upgrade: dist}, ignore_errors: true}
        - apt_repository: {repo: "deb https://repo.invalid/jetson/t234 r36.5 main", update_cache: false}
        """)
    upgrade, source = work.apply(play).expect(1).host["tasks"]
    work.declare()
    assert "whose versions are declared: nvidia-l4t-" in upgrade["message"]
    assert "NVIDIA's packages of r36.5" in source["message"]
    assert version(work, None, "nvidia-l4t-core").startswith("36.4.3")
