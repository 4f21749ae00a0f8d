"""`diff` and `drift` see the engines and libraries that jetprov has deployed."""

from tests.cuda.payloads import compile_c

BOARDS = ["agx-orin-35.4.1:2"]
ONE, TWO = "agx-orin-35.4.1-1", "agx-orin-35.4.1-2"
COPIES = """
    - copy: {dest: /opt/app/model.engine, content: "{{ inventory_hostname }}"}
    - copy: {dest: /opt/app/libsame.so.1, content: same}
"""


def differences(result, host=TWO):
    return {one["key"]: one for one in result.hosts[host]["differences"] if one["status"] == "drifted"}


def test_twins_differ_in_what_was_deployed_and_a_swap_is_drift(work):
    for host, engine in ((ONE, "gpu"), (TWO, "dla")):
        compile_c(work.folder / host / "libplain.so", f"int {engine};")
        work.declare(host, engine=f"/opt/models/resnet50-{engine}.engine")
    tasks = """
        - jetson_engine: {src: "{{ engine }}", remote_src: true, dest: /opt/app/model, verify: false}
        - jetson_library: {name: plain, src: "{{ inventory_hostname }}/libplain.so"}
        - jetson_library: {name: loose, src: "{{ inventory_hostname }}/libplain.so", dest: /opt/app/lib}
    """
    work.apply(work.playbook(tasks), "--no-canary").expect(0)
    keys = ["engine:/opt/app/model", "library:/opt/app/lib/libplain.so", "library:/opt/jetprov/plain/current"]
    assert list(differences(work.run("diff", ONE, TWO, "--state-dir", work.folder / "fresh"))) == keys
    work.sh("echo >> /opt/app/model; echo >> /opt/jetprov/plain/current/libplain.so", TWO)
    result = work.run("drift", work.playbook("- debug: {msg: nothing}")).expect(3)
    assert (list(differences(result)), differences(result, ONE)) == ([keys[0], keys[2]], {})


def test_copied_files_count_too_and_jetprovs_own_changes_are_no_drift(memory):
    memory.apply(memory.playbook(COPIES)).expect(0)
    assert list(differences(memory.run("diff", ONE, TWO))) == ["engine:/opt/app/model.engine"]
    playbook = memory.playbook(COPIES.replace("same}", "newer}"))
    memory.apply(playbook).expect(0)
    memory.run("drift", playbook).expect(0)
    memory.lab[TWO].remove("/opt/app/libsame.so.1")
    found = differences(memory.run("drift", playbook).expect(3))["library:/opt/app/libsame.so.1"]
    assert (found["found"], found["fixable"]) == (None, True)


def test_a_board_that_was_deployed_without_a_list_gets_one_once_and_shows_no_drift(memory):
    for board in memory.lab:
        board.write("/opt/app/model.engine", board.name)
        board.write("/opt/app/libsame.so.1", "same")
    playbook, nightly = memory.playbook(COPIES), ("--state-dir", memory.folder / "nightly")
    memory.run("drift", playbook, *nightly).expect(0)
    for _ in range(2):
        assert memory.apply(playbook).expect(0).hosts[TWO]["status"] == "ok"
    assert sum(request["verb"] == "add_deployed" for request in memory.lab[TWO].requests) == 1
    memory.run("drift", playbook, *nightly).expect(0)
    memory.lab[TWO].write("/opt/app/model.engine", "another")
    assert "engine:/opt/app/model.engine" in differences(memory.run("drift", playbook, *nightly).expect(3))
