def test_the_pin_keeps_apt_from_moving_the_bsp(boards):
    assert boards["agx-xavier-32.7.2-2"].package("nvidia-l4t-core").version.startswith("32.7.2")


def test_the_gate_catches_a_declared_move(saved):
    (gate,) = saved("upgrade.json")["agx-xavier-32.7.2-1"]["gates"]
    assert gate["status"] == "failed"
    assert gate["measured"] >= 87
    assert "BSP" in gate["after_task"]
