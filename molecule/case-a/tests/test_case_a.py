def test_the_canary_measures_four_contexts_and_blames_the_upgrade(saved):
    (gate,) = saved("upgrade.json")["agx-xavier-32.3.1-1"]["gates"]
    assert (gate["status"], gate["measured"], gate["limit"]) == ("failed", 4, 8)
    assert "BSP" in gate["after_task"]


def test_the_other_board_is_spared(boards):
    assert boards["agx-xavier-32.3.1-2"].package("nvidia-l4t-core").version.startswith("32.3.1")
