"""Writing a file whole, and reading one as users save it."""

import pytest

from jetprov.files import replacing
from jetprov.inventory.loader import load_inventory
from jetprov.report.webhook import Webhook


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "report").write_text("old")

    def write(then):
        with replacing(path, 0o600) as aside:
            aside.write_text("new")
            then()

    with pytest.raises(ZeroDivisionError):
        write(lambda: 1 / 0)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    write(lambda: None)
    assert (list(tmp_path.iterdir()), path.read_text(), path.stat().st_mode & 0o777) == ([path], "new", 0o600)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_the_encoding_of_a_saved_file_makes_no_difference(tmp_path, encoding):
    texts = {
        "hosts.yml": "all:\r\n  hosts:\r\n    cam: {site: Malmö}\r\n",
        "hosts.ini": "[all]\r\ncam site=Malmö\r\n",
        "hook": "https://hooks.example/a\r\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode(encoding))
    for name in ("hosts.yml", "hosts.ini"):
        assert load_inventory(tmp_path / name, None, ()).variables("cam")["site"] == "Malmö"
    assert Webhook.from_file(tmp_path / "hook", None).url == "https://hooks.example/a"
