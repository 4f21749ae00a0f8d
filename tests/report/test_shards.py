import json
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.engine.project.loader import load_project
from jetprov.engine.project.options import Options
from jetprov.errors import InputError
from jetprov.inventory.shards import Shard, fingerprint, shard_of
from jetprov.report.files import FORMATS, render
from jetprov.report.merging import merge
from jetprov.report.model import ShardReport
from tests.report.fleets import fleet


def parts(size=20, of=3):
    whole = fleet(size)
    return [
        whole.model_copy(
            update={
                "hosts": {name: host for name, host in whole.hosts.items() if shard_of(name, of) == number},
                "shard": ShardReport(number=number, of=of, fleet_size=size, fleet=fingerprint(whole.hosts)),
            }
        )
        for number in range(1, of + 1)
    ]


def merged(reports, allow_missing=False):
    return merge(
        [(Path(f"{n}.json"), one) for n, one in enumerate(reports)], timedelta(hours=12), allow_missing
    )


def changed(report, **fields):
    return report.model_copy(update=fields)


def test_a_hosts_shard_never_changes():
    assert [shard_of(f"cam-0{n}", 10) for n in range(1, 9)] == [8, 2, 10, 1, 4, 5, 3, 3]


def test_shards_are_even():
    sizes = Counter(shard_of(f"cam-{n:05}", 10) for n in range(10_000))
    assert sorted(sizes) == list(range(1, 11))
    assert 900 < min(sizes.values()) < max(sizes.values()) < 1100


@given(st.text(), st.integers(1, 500))
def test_one_more_shard_moves_hosts_only_into_it(host, shards):
    assert shard_of(host, shards + 1) in (shard_of(host, shards), shards + 1)


@pytest.mark.parametrize("text", ["0/4", "5/4", "4", "1/0", "a/b", "", "1/99999", "-1/4"])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(InputError, match="is not a shard"):
        Shard.parse(text)


def test_the_shards_of_a_selection_cover_it_once_and_know_the_whole(tmp_path):
    (tmp_path / "hosts.yml").write_text("all:\n  hosts:\n    cam-[01:09]:\n    other:\n")
    projects = [
        load_project(
            tmp_path / "hosts.yml", None, Options(command="facts", limit="cam-*", shard=Shard(k, 12))
        )
        for k in range(1, 13)
    ]
    hosts = sorted(host for project in projects for host in project.plays_by_host)
    assert hosts == [f"cam-0{n}" for n in range(1, 10)]
    assert {(one.shard.fleet_size, one.shard.fleet) for one in projects} == {(9, fingerprint(hosts))}


@pytest.mark.parametrize(("size", "of"), [(20, 3), (2, 5), (3, 1)])
def test_merged_shards_are_the_whole_run(size, of):
    whole = json.loads(fleet(size).to_json())
    assert json.loads(merged(parts(size, of)[::-1]).to_json()) == whole | {
        "merged_runs": [whole["run_id"]] * of
    }


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda a, b, c: [a, c], r"shard 2 of 3 is missing, with \d+ of the 20 boards"),
        (lambda a, b, c: [a, b, c, b], "3.json: shard 2/3 is also in 1.json"),
        (lambda a, b, c: [a, b, parts(of=4)[2]], "number of shards differs"),
        (lambda a, b, c: [a, b, parts(size=21)[2]], "set of hosts differs"),
        (lambda a, b, c: [a, b, changed(c, command="audit")], "command differs"),
        (lambda a, b, c: [a, b, changed(c, run_id="20261224-031500")], "2.json: it is 24.0 hours older"),
        (lambda a, b, c: [a, b, changed(c, hosts={})], "not the 20 that were selected"),
        (lambda a, b, c: [fleet(20)], "without --shard"),
        (lambda a, b, c: [a, b, c, merged([a, b, c])], "a merged report"),
    ],
)
def test_a_merge_refuses_what_is_not_one_whole_run(spoil, problem):
    with pytest.raises(InputError, match=problem):
        merged(spoil(*parts()))


def test_a_missing_or_stale_shard_that_is_allowed_shows_in_every_format():
    first, second, _ = parts(size=1)
    report = merged([first, changed(second, run_id="20261224-031500")], allow_missing=True)
    assert (report.missing_shards, report.exit_code) == ([2, 3], 4)
    signs = {"json": '"missing_shards": [\n', "prometheus": 'missing_shards{command="drift"} 2'}
    for form in FORMATS.values():
        assert signs.get(form, "no report of shard 2, 3") in render(report, form)
