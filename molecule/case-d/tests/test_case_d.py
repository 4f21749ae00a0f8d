BOARD = "agx-orin-34.1.1-1"


def test_the_wrong_build_is_refused_with_the_flag_to_use(saved):
    (task,) = (task for task in saved("refused.json")[BOARD]["tasks"] if task["status"] == "failed")
    assert "-gencode arch=compute_87,code=sm_87" in task["remedy"]


def test_the_right_build_is_deployed(boards):
    assert boards[BOARD].file("/opt/jetprov/tcnn/current/libtcnn.so").is_file


def test_the_audit_flags_the_preview(saved):
    assert "developer-preview" in [finding["rule"] for finding in saved("audit.json")[BOARD]["findings"]]
