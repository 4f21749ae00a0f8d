def test_the_power_mode_is_set(boards):
    assert "MAXN" in boards["agx-orin-35.4.1-1"].check_output("/usr/sbin/nvpmodel -q")


def test_the_bsp_is_pinned(boards):
    assert "nvidia-l4t-kernel" in boards["agx-orin-35.4.1-1"].check_output("apt-mark showhold").split()


def test_the_library_and_its_cache_are_deployed(boards):
    board = boards["agx-orin-35.4.1-1"]
    assert "/opt/jetprov/detector/current/libdetector.so" in board.check_output("/sbin/ldconfig -p")
    assert board.file("/home/nvidia/.nv/ComputeCache/index").user == "nvidia"
