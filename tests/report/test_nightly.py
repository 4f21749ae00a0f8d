"""The shipped examples: their own command lines on a lab board, and their files under the real checkers."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

from jetprov.report.checks import started
from jetprov.report.files import render
from tests.driving import JETPROV, Result, command_gate, jetprov
from tests.report.fleets import fleet
from tests.report.hooks import hook_server

BOARDS = ["agx-orin-35.4.1"]
ROOT = Path(__file__).parents[2]
NIGHTLY, SHARDED = ROOT / "examples/nightly", ROOT / "examples/sharded"
REVIEWED = ROOT / "examples/reviewed"
SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())


def service_line():
    unit = (NIGHTLY / "jetprov-drift.service").read_text().replace("\\\n", "")
    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", unit))
    return f"cd {settings['WorkingDirectory']} && {settings['ExecStart']}"


def cron_line():
    return (NIGHTLY / "jetprov-drift.cron").read_text().splitlines()[-1].split(maxsplit=6)[6]


def step(folder, job, name):
    steps = yaml.safe_load((folder / "github-workflow.yml").read_text())["jobs"][job]["steps"]
    return next(one["run"] for one in steps if one.get("name") == name)


def shell(script, work, **variables):
    """The script's own places are moved into the test's folder."""
    places = r"(?<![\w/])(?:/etc/jetprov|/var/lib/jetprov-nightly|/fleet|/secret|/data)\b"
    script = re.sub(places, str(work.folder), script.replace("/usr/local/bin/", ""))
    key = yaml.safe_load(work.inventory.read_text())["all"]["vars"]["ansible_ssh_private_key_file"]
    shutil.copy(key, work.folder / "key")
    variables |= {
        "PATH": f"{Path(JETPROV).parent}:{os.environ['PATH']}",
        "RUNNER_TEMP": str(work.folder),
        "SSH_KEY": Path(key).read_text().strip(),
        "no_proxy": "127.0.0.1",
    }
    done = subprocess.run(
        ["sh", "-ec", script], cwd=work.folder, env=os.environ | variables, capture_output=True, text=True
    )
    return Result(done.returncode, done.stdout, done.stderr)


def saved(path):
    report = json.loads(path.read_text())
    jsonschema.validate(report, SCHEMA)
    return report


def test_the_service_is_silent_until_there_is_news_and_tells_it_once(work):
    assert shlex.split(cron_line()) == shlex.split(service_line())
    with hook_server() as server:
        assert shell(service_line(), work, JETPROV_WEBHOOK=server.url).expect(0).stdout == ""
        work.declare(jetson_clocks=True)
        server.status = 503
        assert "HTTP 503" in shell(service_line(), work, JETPROV_WEBHOOK=server.url).expect(1).stderr
        server.status = 200
        assert shell(service_line(), work, JETPROV_WEBHOOK=server.url).expect(0).stdout == ""
    (message,) = server.taken
    assert "agx-orin-35.4.1-1: new task" in message["text"]
    last = saved(work.folder / "drift.json")
    assert 'state="known"} 1' in (work.folder / "drift.prom").read_text()
    assert jetprov("report", "--state-dir", work.folder / "state", "--json").expect(0).report == last


def test_the_workflow_applies_the_plan_of_the_pull_request(work):
    work.playbook("- copy: {dest: /opt/app/conf, content: reviewed}").rename(work.folder / "site.yml")
    summary = {"GITHUB_STEP_SUMMARY": str(work.folder / "summary")}
    shell(step(REVIEWED, "plan", "Plan"), work, **summary).expect(0)
    assert (work.sh("ls /opt/app"), work.lab.hosts[0] in (work.folder / "summary").read_text()) == ("", True)
    shell(step(REVIEWED, "apply", "Apply"), work).expect(0)
    assert work.sh("cat /opt/app/conf") == "reviewed"


def test_a_bad_report_is_refused_before_any_board_is_touched(work):
    play = work.playbook("- command: touch /opt/app/touched")
    assert "which format" in work.apply(play, "--report", work.folder / "a.txt").expect(2).stderr
    assert work.sh("ls /opt/app") == ""


@pytest.mark.long
@pytest.mark.parametrize(
    "command", ["facts", "plan", "apply", "audit", "drift", "rollback", "selftest", "jit", "diff"]
)
def test_every_command_writes_every_format(work, command):
    work.declare(jetson_gates=[command_gate("true")])
    more = {"jit": ["true"], "diff": [work.lab.hosts[0], f"{work.lab.hosts[0]}@good"]}.get(command, [])
    if command == "diff":
        work.run("drift", "--accept")
    files = [f"a.{end}" for end in ("json", "xml", "md", "prom", "html")]
    result = jetprov(
        command, work.inventory, *more, "--json", *(f"--report={file}" for file in files), cwd=work.folder
    )
    assert saved(work.folder / "a.json") == result.report
    assert all(work.lab.hosts[0] in (work.folder / file).read_text() for file in files)


@pytest.mark.long
def test_the_workflow_fails_once_for_news(work):
    script = step(NIGHTLY, "drift", "Check for drift")
    work.declare(jetson_clocks=True)
    shell(script, work, VAULT_PASSWORD="unused").expect(3)
    shell(script, work).expect(0)
    shell(step(NIGHTLY, "drift", "Show the summary"), work, GITHUB_STEP_SUMMARY="summary")
    assert "### known: task" in (work.folder / "summary").read_text()


@pytest.mark.long
def test_the_matrix_checks_each_board_once_and_misses_a_lost_shard(work):
    for shard in "1234":
        shell(step(SHARDED, "drift", "Check for drift"), work, SHARD=shard, SHARDS="4").expect(0)
    merge = step(SHARDED, "merge", "Merge")
    shell(merge, work, GITHUB_STEP_SUMMARY="summary").expect(0)
    assert list(saved(work.folder / "fleet.json")["hosts"]) == list(work.lab.hosts)
    (work.folder / "shard-2.json").unlink()
    shell(merge, work, GITHUB_STEP_SUMMARY="summary").expect(4)
    assert "no report of shard 2" in (work.folder / "summary").read_text()


@pytest.mark.long
def test_the_indexed_job_checks_each_board_once(work):
    jobs = [
        one["spec"]["jobTemplate"]["spec"]
        for one in yaml.safe_load_all((SHARDED / "kubernetes.yml").read_text())
    ]
    drift, merge = (job["template"]["spec"]["containers"][0]["args"][0] for job in jobs)
    for index in range(jobs[0]["completions"]):
        shell(drift, work, JOB_COMPLETION_INDEX=str(index)).expect(0)
    assert "1 board: 1 ok" in shell(merge, work).expect(0).stdout


@pytest.mark.needs("systemd-analyze")
def test_systemd_takes_the_units(tmp_path):
    for unit in NIGHTLY.glob("jetprov-drift.[st]*"):
        (tmp_path / unit.name).write_text(unit.read_text().replace("/usr/local/bin/jetprov", JETPROV))
    done = subprocess.run(["systemd-analyze", "verify", *tmp_path.iterdir()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "jetprov-drift" not in done.stderr


@pytest.mark.needs("actionlint")
def test_actionlint_takes_the_workflows():
    subprocess.run(
        [
            "actionlint",
            NIGHTLY / "github-workflow.yml",
            SHARDED / "github-workflow.yml",
            REVIEWED / "github-workflow.yml",
        ],
        check=True,
    )


@pytest.mark.needs("promtool")
def test_the_alerts_fire_on_the_right_boards(tmp_path):
    report = fleet(25)
    report.missing_shards = [7]
    report.hosts["cam-023"].last_seen = "2026-12-24T03:15:00+00:00"
    report.hosts["cam-000"].status = "failed"
    # promtool's clock starts at 0.
    start = started(report).timestamp()
    lines = (line.rpartition(" ") for line in render(report, "prometheus").splitlines() if line[0] != "#")
    series = [
        {"series": name, "values": f"{float(value) - start * ('timestamp' in name)}+0x400"}
        for name, _, value in lines
    ]

    def firing(time, **hosts):
        samples = [
            {"labels": f'{{alertname="Jetprov{alert}",host="{host}"}}', "value": 1}
            for alert, names in hosts.items()
            for host in names.split(" ")
        ]
        query = 'count by (alertname, host) (ALERTS{alertstate="firing"})'
        return [{"expr": query, "eval_time": time, "exp_samples": samples}]

    always = {
        "ShardMissing": "",
        "NewDrift": "cam-001 cam-021",
        "BoardNotChecked": "cam-000",
        "BoardOffline": "cam-003",
        "GateFailing": "cam-004 cam-024",
        "AuditError": "cam-004 cam-024",
    }
    tests = [
        {
            "input_series": series,
            "promql_expr_test": firing("1h", **always) + firing("30h", **always, NotRunning=""),
        },
        {"input_series": [], "promql_expr_test": firing("2h", ReportMissing="")},
    ]
    text = json.dumps(
        {
            "rule_files": [str(NIGHTLY / "alerts.yml")],
            "evaluation_interval": "5m",
            "tests": [test | {"interval": "5m"} for test in tests],
        }
    )
    (tmp_path / "test.yml").write_text(text.replace(r",host=\"\"", ""))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)
