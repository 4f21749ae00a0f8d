"""Made-up reports: a fleet with every kind of trouble, and one that has a given text in every field."""

import random

from jetprov.findings import Finding
from jetprov.report.checks import started
from jetprov.report.model import Difference, GateReport, HostReport, Report, TaskReport
from jetprov.report.trends import Figure

RUN_ID = "20261225-031500.000-5f3a"
KINDS = (("AGX Orin 64GB", "35.4.1", "MAXN", 6.1), ("Orin NX 16GB", "36.4.3", "25W", 9.4))
RULES = ("clock-skew", "developer-preview", "dpkg-unfinished", "low-disk", "mixed-bsp", "throttling")
DIFF = "--- a/etc/app.conf\n+++ b/etc/app.conf\n@@ -1,2 +1,2 @@\n model = resnet50\n-batch = 8\n+batch = 1\n"


def fleet(size, run_id=RUN_ID):
    """Of every 20 boards, number 1 has new drift, 2 known drift, 3 is offline, and 4 has a failed gate."""
    return Report(command="drift", run_id=run_id, hosts={f"cam-{n:03}": _board(n) for n in range(size)})


def nights_before(report, nights):
    noise = random.Random(0)
    for number, name in enumerate(report.hosts):
        for night in range(nights, 0, -1):
            time = int(started(report).timestamp()) - night * 86400
            slow = number % 20 == 4 and night < 4
            usual = 14 if slow else KINDS[number // 10 % 2][3]
            yield Figure(name, "speed", time, usual * noise.gauss(1, 0.02), 12, not slow)
            yield Figure(name, "dla", time, 8, 8, True)


def _board(number):
    if number % 20 == 3:
        return HostReport(status="unreachable", message="timed out", last_seen="2026-12-22T03:15:00+00:00")
    module, l4t, mode, latency = KINDS[number // 10 % 2]
    host = HostReport(
        status="ok",
        facts={"jetson": {"module": module, "l4t": l4t, "power_mode": mode, "clocks_locked": True}},
        tasks=[TaskReport(name=name, module="copy") for name in ("Pin the BSP", "Deploy the detector")],
        gates=[
            GateReport(name="speed", type="latency", status="passed", measured=latency, limit=12),
            GateReport(name="dla", type="dla_contexts", status="passed", measured=8, limit=8),
        ],
        rules=dict.fromkeys(RULES, "passed"),
    )
    if number % 20 == 1:
        host.status, host.news = "drifted", True
        host.differences = [
            Difference(
                key="package:libnvinfer8",
                against="last_good",
                expected="8.5.2-1",
                found="8.5.3-1",
                moved="board",
                first_seen="2026-12-25T03:15:00+00:00",
                caused_by="apt upgrade",
                remedy="Pin it with jetson_packages.",
            )
        ]
    elif number % 20 == 2:
        host.status = "drifted"
        host.differences = [
            Difference(
                key="file:/etc/app.conf", against="declaration", diff=DIFF, new=False, message="edited"
            )
        ]
    elif number % 20 == 4:
        host.status = "drifted"
        host.gates[0] = GateReport(name="speed", type="latency", status="failed", measured=14.2, limit=12)
        host.findings = [
            Finding("throttling", "error", "the GPU is throttled", "Check the fan.", evidence="gpu 96 C"),
            Finding("low-disk", "warning", "/ is nearly full", subject="/"),
            Finding("low-disk", "warning", "/var is nearly full", subject="/var", waived="until 2027-01-31"),
        ]
    return host


def saying(text):
    host = HostReport(
        status="failed",
        message=text,
        remedy=text,
        remaining=[text],
        news=True,
        facts={"jetson": dict.fromkeys(("module", "model", "l4t", "kernel", "power_mode"), text)},
        tasks=[
            TaskReport(name=text, module=text, status="failed", message=text, diff=text, after={text: text})
        ],
        gates=[GateReport(name=text, type=text, status="failed", measured=1, message=text, output=text)],
        findings=[Finding(text, "error", text, text, text, text)],
        differences=[Difference(key=text, against="other", found=text, diff=text, caused_by=text)],
    )
    return Report(
        command=text, run_id=f"{RUN_ID}{text}", hosts={text: host}, halted=text, skipped_gates=[text]
    )
