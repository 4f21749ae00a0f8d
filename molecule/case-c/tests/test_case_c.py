def test_the_library_that_compiles_is_named(saved):
    (entry,) = saved("jit.json")["agx-orin-35.4.1-1"]["entries"]
    assert [path.rpartition("/")[2] for path in entry["libraries"]] == ["libtracker.so"]


def test_with_the_deployed_cache_nothing_compiles(saved, boards):
    (gate,) = saved("gates.json")["agx-orin-35.4.1-1"]["gates"]
    assert gate["status"] == "passed"
    assert boards["agx-orin-35.4.1-1"].file("/home/nvidia/.nv/ComputeCache/index").user == "nvidia"
