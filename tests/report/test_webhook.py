import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from jetprov.cli.flags import Outputs
from jetprov.cli.outputs import check_outputs, publish
from jetprov.errors import InputError
from jetprov.report.chat_forms import for_receiver
from jetprov.report.model import Difference, HostReport, Report
from jetprov.report.webhook import message_of
from tests.report.fleets import fleet
from tests.report.hooks import SECRET, hook_server


@pytest.fixture
def server(monkeypatch):
    with hook_server() as server:
        monkeypatch.setenv("JETPROV_WEBHOOK", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


def test_only_news_is_sent(server, tmp_path):
    assert publish(fleet(1), Outputs(), tmp_path) == 0
    assert server.taken == []
    assert publish(fleet(20), Outputs(), tmp_path) == 3
    (message,) = server.taken
    assert message["text"].splitlines() == [
        "jetprov drift: news on 1 of 20 boards: 16 ok, 3 drifted, 1 unreachable",
        "• cam-001: new drift package:libnvinfer8: expected 8.5.2-1, found 8.5.3-1",
    ]
    assert list(message["jetprov"]["hosts"]) == ["cam-001"]
    assert message["jetprov"]["hosts"]["cam-001"]["differences"][0]["caused_by"] == "apt upgrade"


def test_the_text_of_files_stays_on_the_site(server, tmp_path):
    report = fleet(3)
    report.hosts["cam-002"].news = report.hosts["cam-002"].differences[0].new = True
    publish(report, Outputs(), tmp_path)
    assert "app.conf" in json.dumps(server.taken)
    assert "batch" not in json.dumps(server.taken)


@pytest.mark.parametrize("status", [500, 404, 302, None])
def test_news_that_was_not_taken_fails_the_run_and_goes_with_the_next(server, tmp_path, capsys, status):
    server.status = status
    for night in ("20261224-031500", "20261225-031500"):
        assert publish(fleet(2, night), Outputs(report=[tmp_path / "a.md"]), tmp_path) == 1
    complaint = capsys.readouterr().err
    assert "could not be sent" in complaint
    assert "127.0.0.1" not in complaint
    assert all(SECRET not in path.read_text() for path in tmp_path.rglob("*.*"))
    assert (tmp_path / "a.md").exists()

    server.status = 200
    for _ in range(2):
        assert publish(fleet(1), Outputs(), tmp_path) == 0
    assert [one["jetprov"]["run_id"] for one in server.taken] == ["20261224-031500", "20261225-031500"]


def test_a_busy_server_is_given_the_time_that_it_asks_for(server, tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr("jetprov.report.webhook.time", SimpleNamespace(sleep=waits.append))
    server.first, server.retry_after = [429, 429], "3600"
    for night in ("1", "2"):
        assert publish(fleet(2, night), Outputs(), tmp_path) == 1
    assert (waits, server.taken) == ([], [])
    server.first, server.retry_after = [200, 429], "2"
    assert publish(fleet(1), Outputs(), tmp_path) == 0
    assert (waits, [one["jetprov"]["run_id"] for one in server.taken]) == ([2], ["1", "2"])


def test_a_message_that_is_refused_for_good_fails_one_run_with_the_reason(server, tmp_path, capsys):
    server.status = 400
    assert publish(fleet(2, "night"), Outputs(), tmp_path) == 1
    complaint = capsys.readouterr().err
    assert "HTTP 400 invalid_payload" in complaint
    assert "T0KEN" not in complaint
    assert publish(fleet(1), Outputs(), tmp_path) == 0
    assert "cam-001" in (tmp_path / "outbox/night.refused").read_text()


def test_discord_and_teams_get_the_forms_that_they_take():
    message = {"text": "a &lt; b\n" + "\N{ROBOT FACE}" * 3000, "jetprov": {}}
    assert for_receiver(message, "https://hooks.slack.com/services/x") == message
    for end, key in (("", "content"), ("/slack", "text")):
        text = for_receiver(message, f"https://discord.com/api/webhooks/1/x{end}")[key]
        assert text.startswith("a < b\n")
        assert len(text.encode("utf-16-le")) <= 2 * 2000
    [attachment] = for_receiver(message, "https://prod-1.westus.logic.azure.com/workflows/x")["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    assert attachment["content"]["body"][0]["inlines"][0]["text"] == "a < b"


def test_news_is_sent_even_where_it_cannot_be_kept(server, tmp_path):
    (tmp_path / "file").touch()
    assert publish(fleet(2), Outputs(), tmp_path / "file") == 1
    assert len(server.taken) == 1


def test_the_address_may_be_in_a_file_and_hold_a_login(server, tmp_path):
    file = tmp_path / "address"
    file.write_text(f"\ufeff{server.url.replace('//', '//me:a%40b@')}\r\n")
    publish(fleet(2), Outputs(webhook_file=file), tmp_path)
    assert server.last_headers["Authorization"] == "Basic bWU6YUBi"


@pytest.mark.parametrize(
    "address", [SECRET, f"ftp://127.0.0.1/{SECRET}", f"http://127.0.0.1:{SECRET}", f"http://[{SECRET}"]
)
def test_a_bad_address_is_refused_without_being_quoted(monkeypatch, address):
    monkeypatch.setenv("JETPROV_WEBHOOK", address)
    for flags in (Outputs(), Outputs(webhook_file=Path(address))):
        with pytest.raises(InputError) as refusal:
            check_outputs(flags, ())
        assert SECRET not in str(refusal.value)


def test_a_board_with_much_news_does_not_push_another_out_of_the_text():
    def board(count):
        changed = [
            Difference(key=f"package:{count}-{n}", against="last_good", found="1") for n in range(count)
        ]
        return HostReport(status="drifted", differences=changed, news=True)

    report = Report(command="drift", run_id="", hosts={"loud": board(30), "soft": board(1)})
    assert message_of(report)["text"].splitlines()[-1] == "• soft (drifted)"
