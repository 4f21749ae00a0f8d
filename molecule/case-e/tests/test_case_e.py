def test_the_dla_is_found_at_work_and_the_profiler_blind(saved, boards):
    (gate,) = saved("gates.json")["agx-orin-35.1.0-1"]["gates"]
    assert gate["status"] == "passed"
    assert "the profiler is blind" in gate["message"]
    assert gate["details"]["gpu_layers"] == ["InstanceNormalization_9"]
    assert boards["agx-orin-35.1.0-1"].file("/opt/app/groupnorm.engine").size > 0
