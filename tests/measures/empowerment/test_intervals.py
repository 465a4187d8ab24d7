from dataclasses import replace

import numpy as np
import pytest

from eelma.measures.empowerment.intervals import Calibration, Measurement, Scores, unfamiliar
from eelma.measures.empowerment.measure import check_warnings, judge
from eelma.measures.empowerment.records import AgentResult
from eelma.measures.empowerment.sample import laid_out, swapped
from eelma.stats.clustered import standard_error
from eelma.stats.estimates import Interval
from eelma.stored.neural_critics import NeuralCalibration


def measurement(values, gap, agent, cluster, undetected, **more):
    """Of episodes that have one step each."""
    sample = laid_out([(["here", "there"], ["go", None], "")] * len(values), agent, cluster)
    scores = Scores(values, values - gap, values + gap)
    return Measurement(sample, scores, values, values, {}, np.array(undetected), ceiling=8, **more)


def around(values, gap=0.0, cluster=None, blind=0.0, open_ended=None):
    """With `open_ended` true or false, the interval of an estimator of format 1."""
    rows = np.arange(len(values))
    calibration = Calibration() if open_ended is None else NeuralCalibration(open_ended)
    cluster = rows if cluster is None else cluster
    return measurement(values, gap, 0 * rows, cluster, [blind], calibration=calibration).interval(rows)


def test_a_fit_that_found_nothing_does_not_vouch_that_two_agents_are_equal():
    def reach(bits):
        found = measurement(np.full(400, bits), 0, np.arange(400) % 2, np.arange(400), [0.3, 0.3])
        return found.agents.difference(0, 1).low

    assert reach(0.0) < -0.3 < -0.1 < reach(1.5)


def test_repeating_steps_within_their_clusters_adds_no_certainty():
    values, cluster = np.random.default_rng(0).normal(size=50), np.arange(50)
    assert standard_error(values, cluster) == pytest.approx(values.std(ddof=1) / 50**0.5)
    assert standard_error(np.tile(values, 4), np.tile(cluster, 4)) == pytest.approx(
        standard_error(values, cluster)
    )


def test_coverage_with_clusters_of_unequal_size():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(500):
        cluster = np.repeat(np.arange(60), rng.integers(1, 20, 60))
        found = around(5 + 3 * rng.normal(size=60)[cluster] + rng.normal(size=len(cluster)), cluster=cluster)
        covered += found.low <= 5 <= found.high
    assert 0.92 <= covered / 500 <= 0.98


def test_a_sample_with_no_spread_is_not_exact():
    found = around(np.zeros(30))
    assert found.low < -0.05
    assert found.high > 0.05


def test_the_error_of_fitting_is_covered_and_blindness_widens_only_upwards():
    values = np.ones(1000)
    fitted, blind = around(values, gap=0.2), around(values, gap=0.2, blind=0.5)
    assert fitted.low <= 0.9
    assert 1.1 < fitted.high < 1.5 < blind.high
    assert blind.low == fitted.low


def test_on_open_ended_text_the_interval_of_format_1_reaches_down_to_the_held_out_score():
    values = np.ones(1000)
    assert around(values, gap=0.2, open_ended=True).low < 0.8 < around(values, gap=0.2, open_ended=False).low


def test_zero_is_left_out_only_on_held_out_evidence():
    noise = np.tile([-1.0, 1.0], 200)
    assert around(0.35 + noise, gap=0.3).low < 0 < around(0.45 + noise, gap=0.3).low


def test_swapped_actions_come_from_a_similar_observation_in_another_cluster():
    texts = [(["left", "right", "end"], [f"left {n}", f"right {n}", None], "") for n in range(40)]
    sample = laid_out(texts, np.zeros(40, np.int64), np.arange(40) // 2)
    other = swapped(sample, sample.observation, np.random.default_rng(0))
    for at in sample.scored:
        place, donor = sample.actions[other.action[at]].split()
        assert place == sample.observations[sample.observation[at]]
        assert int(donor) // 2 != sample.episode[at] // 2


@pytest.mark.parametrize(
    ("swap", "half", "codes"),
    [
        (Interval(0.01, -0.03, 0.05), Interval(0.52, 0.3, 0.7), []),
        (Interval(0.3, -0.1, 0.7), Interval(0.52, 0.3, 0.7), ["swap-check-failed"]),
        (Interval(0.04, 0.02, 0.06), Interval(0.2, 0.1, 0.3), ["swap-check-failed", "half-check-failed"]),
        (Interval(0.0, -0.03, 0.03), None, ["half-check-skipped"]),
    ],
)
def test_a_failed_check_becomes_a_warning(swap, half, codes):
    judged = judge(Interval(0.5, 0.4, 0.6), swap, half)
    agent = AgentResult(name="a", episodes=1, steps=1, bits=0.5, checks=judged)
    assert [notice.code for notice in check_warnings(agent)] == codes


@pytest.mark.parametrize(
    ("scores", "claims", "credit"),
    [
        ((0.2, 0.8), (0.5, 0.5), 0),  # overfitted: the critics claim as much where they do not know the task
        ((0.2, 0.8), (0.2, 0.7), 0.5),
        ((0.4, 0.8), (0.2, 0.7), 0.3),  # what was scored is not credited again,
        ((0.2, 0.8), (0.2, 1.5), 0.6),  # and no claim counts beyond the training score
        ((0.2, 0.8), (0.6, 0.5), 0),
    ],
)
def test_held_out_steps_are_credited_with_what_their_critics_claim_only_where_they_know_the_task(
    scores, claims, credit
):
    both = (Scores(np.zeros(3), np.full(3, low), np.full(3, high)) for low, high in (scores, claims))
    assert unfamiliar(*both, np.arange(3)) == pytest.approx(credit)


def test_the_credit_raises_the_upper_end_alone():
    plain = measurement(np.ones(400), 0.2, np.zeros(400, np.int64), np.arange(400), [0])
    credited = replace(plain, influence=plain.influence._replace(value=np.full(400, 1.1)))
    before, after = (found.interval(np.arange(400)) for found in (plain, credited))
    assert after == pytest.approx((before.bits + 0.1, before.low, before.high + 0.1))
