"""Whatever a board prints, a parser answers or raises one of our errors; and the rules of repetition."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import JetprovError
from jetprov.gates.util.thresholds import Bound, medians, repeat
from jetprov.history import database
from jetprov.history.baselines import Baseline, Key, load_baseline, save_baseline
from jetprov.jetson.tegrastats import parse_tegrastats
from jetprov.jetson.thermal import parse_thermal
from jetprov.tensorrt import layers, nsys, plan_header, timings, trtexec

PIECES = [
    *("&&&& PASSED TensorRT.trtexec", " [TensorRT v8502]", "[E] ", "[I] ", "\n", "0", "1.5", "9" * 30, " ms"),
    *("Latency: min = ", "median = ", "Throughput: ", " qps", "Average over 1 runs is ", "Layers:\n", "{"),
    *("RAM 1/2MB (lfb 1x4MB)", " CPU [", "off", "1%@2", "]", "/sys/a/temp:", "/sys/a/type:", ",Instances,"),
    *("Number of NvMedia events collected: ", ".", "--trace=", "cudla", "[GpuLayer] ", '"'),
]
outputs = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=20).map("".join)
PARSERS = (
    *(timings.parse_timings, timings.parse_averages, timings.timed_seconds, timings.parse_exported_times),
    *(layers.parse_build_log, layers.parse_listing, nsys.event_counts, nsys.range_counts, nsys.trace_flags),
    *(parse_tegrastats, parse_thermal, trtexec.parse_log),
)


@given(outputs, st.binary(min_size=40, max_size=48))
def test_no_output_crashes_a_parser(output, header):
    for parse in PARSERS:
        with suppress(JetprovError):
            parse(output)
    for magic in (b"ptrt", b"ftrt"):
        plan_header.mismatch(plan_header.parse_header(magic + header), (8, 5, 2))


@given(outputs, outputs)
def test_a_log_with_an_error_is_never_a_pass(before, after):
    log = f"{before}\n[I] Throughput: 1 qps\n[E] trouble\n&&&& PASSED TensorRT.trtexec\n{after}"
    with pytest.raises(JetprovError):
        trtexec.contexts_made(log, 0, 4)


def test_only_clock_limits_and_costly_events_are_throttling():
    listing = "/sys/a/type:pwm-fan\n/sys/a/cur_state:2\n/sys/b/type:cpufreq-cpu0\n/sys/b/cur_state:0\n"
    listing += "/sys/c/type:PMIC-Die\n/sys/c/temp:100000\n/sys/d/type:cv0-thermal\n"
    calm, spiky, starved = (
        parse_thermal(f"{listing}/sys/e/oc1_event_cnt:{one}\n/sys/e/oc3_event_cnt:{three}")
        for one, three in [(5, 5), (5, 90), (6, 90)]
    )
    assert (calm.temperatures, spiky.throttling_since(calm)) == ({}, [])
    assert starved.throttling_since(calm) == ["over-current oc1"]


def test_noise_is_no_regression_and_a_slowdown_is():
    draw = random.Random(1).gauss
    unhurried = SimpleNamespace(seconds_left=300)

    def figures(mean, bounds, steady):
        return medians(repeat(unhurried, lambda _: {"ms": mean * draw(1, 0.03)}, bounds, steady, 7))

    bounds = [Bound("ms", 1.1 * figures(1, [], ["ms"])["ms"]) for _ in range(1000)]
    assert sum(not bound.holds(figures(1, [bound], [])) for bound in bounds) <= 2
    assert not any(bound.holds(figures(1.2, [bound], [])) for bound in bounds)


def test_many_writers_keep_every_baseline_and_a_newer_file_is_refused(tmp_path):
    def save(number):
        baseline = Baseline(figures={"ms": number}, conditions={}, run_id="run")
        save_baseline(tmp_path / "state", Key(f"board-{number % 8}", "gate", ""), baseline, replace=False)

    with ThreadPoolExecutor(8) as pool:
        for numbers in (range(8), range(8, 16)):
            list(pool.map(save, numbers))
    kept = [load_baseline(tmp_path / "state", Key(f"board-{number}", "gate", "")) for number in range(8)]
    assert [baseline.figures["ms"] for baseline in kept] == list(range(8))
    with database.transaction(tmp_path / "state") as store:
        store.execute("PRAGMA user_version = 1000")
    with pytest.raises(JetprovError, match="newer jetprov"):
        save(0)
