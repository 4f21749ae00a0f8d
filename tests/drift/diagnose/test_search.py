"""The search for the fewest changes, on simulated figures."""

from random import Random

import pytest

from jetprov.drift.diagnose.search import RUNS, Search, noise


def searched(seed, count, figure_with):
    """Each run varies by 3%. Returns what was found, and how many experiments that took."""
    random, experiments = Random(seed), []
    changes = [f"change {number}" for number in range(count)]

    def runs(made):
        return [figure_with(set(made), changes) * random.gauss(1, 0.03) for _ in range(RUNS)]

    search = Search(runs([]), runs(changes), lambda made: experiments.append(made) or runs(made))
    return search.fewest(changes), len(experiments)


@pytest.mark.parametrize(
    "figure", [lambda costs: 100 * 0.85**costs, lambda costs: -10 * 1.15**costs], ids=["fps", "ms"]
)
def test_one_or_two_causes_are_found_among_twenty_harmless_differences(figure):
    right = 0
    for seed in range(200):
        count = 21 + seed % 2
        causes = {f"change {number}" for number in Random(-seed).sample(range(count), count - 20)}
        found, experiments = searched(seed, count, lambda made, _, causes=causes: figure(len(causes - made)))
        right += set(found) == causes and experiments <= 12
    assert right >= 192


def test_two_changes_that_help_only_together_are_both_named():
    found, _ = searched(1, 10, lambda made, changes: 100 if {changes[2], changes[7]} <= made else 70)
    assert found == ["change 2", "change 7"]


def test_one_experiment_shows_that_no_change_helps():
    assert searched(1, 10, lambda *_: 70) == ([], 1)


def test_figures_that_do_not_vary_still_have_some_noise():
    assert noise([100] * 5, [101] * 5) == 2
