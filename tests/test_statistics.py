"""The tests of significance, against SciPy."""

import json
import subprocess

import numpy as np
import pytest
from scipy import stats


@pytest.fixture
def p_values(program):
    """For each list of differences: the t test, Wilcoxon's, and the t test after Holm."""

    def run(*lists):
        tool = program.parent / "tests" / "tools" / "run_statistics"
        text = json.dumps([list(each) for each in lists])
        done = subprocess.run([tool], input=text, capture_output=True, text=True, check=True)
        return list(zip(*json.loads(done.stdout), strict=True))

    return run


def samples(sizes):
    random = np.random.default_rng(0)
    return [random.normal(t / np.sqrt(size), 1, size) for size in sizes for t in (0, -1, 3, 12)]


def closely(expected):
    return pytest.approx(expected, rel=1e-8, abs=0)


def test_the_t_test_from_two_seeds_to_many_frames(p_values):
    lists = samples([2, 3, 4, 5, 30, 380, 20000])
    assert p_values(*lists)[0] == closely([stats.ttest_1samp(each, 0).pvalue for each in lists])


@pytest.mark.parametrize(("sizes", "method"), [([2, 3, 10, 50], "exact"), ([51, 380], "approx")])
def test_wilcoxon_is_exact_up_to_fifty(p_values, sizes, method):
    lists = samples(sizes)
    expected = [stats.wilcoxon(each, method=method).pvalue for each in lists]
    assert p_values(*lists)[1] == pytest.approx(expected, rel=1e-8, abs=1e-15)


def test_wilcoxon_drops_zeros_and_averages_tied_ranks(p_values):
    lists = [each.round() for each in samples([200, 380])]
    expected = [stats.wilcoxon(each, method="approx").pvalue for each in lists]
    assert p_values(*lists)[1] == closely(expected)


def test_wilcoxon_with_few_and_tied_differences_counts_every_flip_of_signs(p_values):
    def positive_ranks(differences, axis):
        return (stats.rankdata(abs(differences), axis=axis) * (differences > 0)).sum(axis)

    lists = [each.round() for each in samples([9, 12])]
    options = {"permutation_type": "samples", "vectorized": True, "n_resamples": np.inf}
    expected = [
        stats.permutation_test([each[each != 0]], positive_ranks, **options).pvalue
        for each in lists
    ]
    assert p_values(*lists)[1] == closely(expected)


def test_missing_values_are_left_out_and_no_difference_is_no_evidence(p_values):
    t, wilcoxon, _ = p_values([1, None, 2, 4], [1, 2, 4], [0, 0, 0], [2, 2, 2], [5], [])
    assert t[0] == t[1] and wilcoxon[0] == wilcoxon[1]
    assert t[2:] == (1, 0, None, None)
    assert wilcoxon[2:] == (1, 0.25, None, None)


def test_holm_steps_down_and_counts_only_the_tests_that_were_made(p_values):
    t, _, holm = p_values([1], *samples([3, 5, 8]))
    ordered = np.sort(t[1:])
    adjusted = np.minimum(np.maximum.accumulate(ordered * np.arange(12, 0, -1)), 1)
    assert holm[0] is None
    assert holm[1:] == closely(adjusted[np.searchsorted(ordered, t[1:])])
