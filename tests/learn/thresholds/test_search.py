"""The threshold search against brute force."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowlab.learn.data.classes import Classes
from flowlab.learn.data.examples import Examples
from flowlab.learn.models.scores import Scores
from flowlab.learn.thresholds.costs import Costs
from flowlab.learn.thresholds.paper import paper_tables
from flowlab.learn.thresholds.policy import GLOBAL, PER_CLASS
from flowlab.learn.thresholds.tuning import best_policy, tune

CLASSES = Classes(("BENIGN", "a", "b", "c"), ("BENIGN", "one", "one", "two"))
seeded = settings(max_examples=120, deadline=None, derandomize=True)

score = st.sampled_from([0.0, 1.0, 0.5, np.nextafter(0.5, 1), 1 / 11]) | st.floats(0, 1)
rows = st.lists(
    st.tuples(score, st.integers(0, 3), st.booleans(), st.integers(1, 3)), min_size=1, max_size=14
)
price = st.integers(1, 30)
prices = st.builds(
    Costs,
    fn_cost=price,
    fp_cost=price,
    by_class=st.dictionaries(st.sampled_from("abc"), price),
    max_false_alarms=st.sampled_from([None, None, 0, 0.2, 0.5, 0.9]),
)


def scored(attack, truth, route):
    route = np.array(route)
    return Examples.of(Scores(np.array(attack), np.eye(3)[route - 1], route), np.array(truth), CLASSES)


def badness(alerts, truth, costs):
    """What tuning must minimise, in plain Python."""
    false_alarms = sum(alert and code == 0 for alert, code in zip(alerts, truth, strict=True))
    misses = [CLASSES.names[code] for alert, code in zip(alerts, truth, strict=True) if code and not alert]
    missed = sum(costs.by_class.get(name, costs.fn_cost) for name in misses)
    if costs.max_false_alarms is None:
        return (missed + false_alarms * costs.fp_cost,)
    return false_alarms > costs.max_false_alarms * truth.count(0), missed, false_alarms


@pytest.mark.parametrize("kind", [GLOBAL, PER_CLASS])
@seeded
@given(rows=rows, costs=prices)
def test_the_search_equals_brute_force(kind, rows, costs):
    attack, codes, benign, route = zip(*rows, strict=True)
    truth = [0 if is_benign else code for code, is_benign in zip(codes, benign, strict=True)]
    if kind == GLOBAL:
        candidates = [(threshold,) * 3 for threshold in {*attack, 2}]
    else:
        candidates = product(
            *({2, *(a for a, r in zip(attack, route, strict=True) if r == k)} for k in (1, 2, 3))
        )
    best = min(
        badness([a >= thresholds[r - 1] for a, r in zip(attack, route, strict=True)], truth, costs)
        for thresholds in candidates
    )
    flows = scored(attack, truth, route)
    found = best_policy(kind, flows, costs)
    assert badness(found.alerts(flows.data).tolist(), truth, costs) == best


def test_a_free_choice_falls_on_elkans_threshold_and_a_forced_one_in_the_middle_of_its_gap():
    def threshold(benign, attack):
        return best_policy(GLOBAL, scored([benign, attack], [0, 1], [1, 1]), Costs()).thresholds[0]

    assert threshold(0.001, 0.999) == 1 / 11
    assert threshold(0.002, 0.004) == 0.003  # below the paper's grid


def test_per_class_thresholds_are_chosen_only_where_they_generalise():
    rng = np.random.default_rng(0)
    truth = np.tile([0, 1, 0, 2], 50)
    route = np.tile([1, 1, 2, 2], 50)
    shifted = np.tile([0.1, 0.3, 0.6, 0.8], 50) + rng.uniform(0, 0.1, 200)
    assert tune(scored(shifted, truth, route), Costs()).policy.kind == PER_CLASS

    overfitted = 0
    for _ in range(20):
        flows = scored(rng.normal(0.4 + 0.2 * (truth > 0), 0.08), truth, rng.integers(1, 4, 200))
        overfitted += tune(flows, Costs()).policy.kind == PER_CLASS
    assert overfitted <= 1


def test_the_papers_tables_follow_its_published_definitions():
    rng = np.random.default_rng(1)

    def sample():
        truth = rng.integers(0, 4, 300)
        p = np.array([rng.dirichlet(0.4 + 1.5 * np.eye(4)[code]) for code in truth])
        given_attack = p[:, 1:] / p[:, 1:].sum(axis=1, keepdims=True)
        return (
            p,
            truth,
            Examples.of(Scores(1 - p[:, 0], given_attack, CLASSES.route(given_attack)), truth, CLASSES),
        )

    def cost(alerts, attacks, truth, fn=10):
        return fn * (attacks & ~alerts).sum() + (alerts & (truth == 0)).sum()

    (vp, vy, validation), (tp, ty, test) = sample(), sample()
    grid = [step / 100 for step in range(1, 100)]
    overall = min(grid, key=lambda t: cost(1 - vp[:, 0] >= t, vy > 0, vy))
    own = [min(grid, key=lambda t, k=k: cost(vp[:, k] >= t, vy == k, vy)) for k in (1, 2, 3)]
    tables = paper_tables(validation, test, Costs())

    assert tables["threshold"] == overall
    assert tables["fixed"]["cost"] == cost(1 - tp[:, 0] >= 0.5, ty > 0, ty)
    assert tables["global"]["cost"] == cost(1 - tp[:, 0] >= overall, ty > 0, ty)
    assert tables["per_class"]["cost"] == cost((tp[:, 1:] >= own).any(axis=1), ty > 0, ty)
    for k, row in enumerate(tables["classes"].values(), 1):
        assert row["threshold"] == own[k - 1]
        assert row["paper_global_cost"] == cost(tp[:, k] >= overall, ty == k, ty)
        assert row["paper_per_class_cost"] == cost(tp[:, k] >= own[k - 1], ty == k, ty)
    real = sum(row["real_global_cost"] for row in tables["classes"].values())
    assert real + tables["global"]["false_alarms"] == tables["global"]["cost"]
    assert tables["ratios"]["5:1"]["elkan_cost"] == cost(1 - tp[:, 0] >= 1 / 6, ty > 0, ty, fn=5)


def test_the_route_stays_inside_the_likeliest_family():
    assert CLASSES.route(np.array([[0.25, 0.35, 0.4], [0.1, 0.2, 0.7]])).tolist() == [2, 3]


@pytest.mark.parametrize("seed", range(12))
def test_a_stray_false_alarm_does_not_cost_a_whole_class(seed):
    """The first class is told from its route's benign flows only by a threshold of its own."""
    rng = np.random.default_rng(seed)
    truth, route = (
        np.repeat([0, 1, 0, 2, 0, 3], [300, 50, 100, 50, 100, 50]),
        np.repeat([1, 2, 3], [350, 150, 150]),
    )
    attack = rng.normal(np.where(route == 1, 0.1 + 0.2 * (truth > 0), 0.6 + 0.13 * (truth > 0)), 0.03)
    flows = scored(attack, truth, route)
    alerts = tune(flows, Costs(max_false_alarms=0.004)).policy.alerts(flows.data)
    assert alerts[truth == 1].mean() > 0.95
    assert alerts[truth == 0].sum() <= 2


@seeded
@given(
    rows=rows,
    costs=prices,
    suspicion=st.lists(st.sampled_from([0.0, 3.0, 20.0, 25.0]), min_size=15, max_size=15),
)
def test_suspicion_never_breaks_the_budget(rows, costs, suspicion):
    attack, codes, benign, route = zip(*rows, (0.3, 0, True, 1), strict=True)
    flows = scored(attack, np.where(benign, 0, codes), route)
    flows = flows.having(replace(flows.data, suspicion=np.array(suspicion[: len(attack)])))
    policy = tune(flows, costs).policy
    both, known = (
        each.alerts(flows.data)[flows.truth == 0].sum() for each in (policy, replace(policy, suspicion=None))
    )
    assert both == known if costs.max_false_alarms is None else both <= costs.allowed_false_alarms(flows)
