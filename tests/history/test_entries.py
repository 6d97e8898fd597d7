"""One change is one entry, at the earliest commit that the evidence allows, and the strongest evidence leads it."""

import math

import pytest

from mxbench.compare.suspects import find_suspects
from mxbench.history.entries import find_entries
from mxbench.store import verdicts
from scripts.calibrate_changes import count

from .repositories import Made, along

_ = None


@pytest.fixture
def made(tmp_path):
    return Made(tmp_path, along("main", 40))


def gate(made, base, commit, ratio, benchmark="b.time_x", machine="box"):
    word = "unchanged" if ratio == 1 else "regressed" if ratio > 1 else "improved"
    where = made.hashes[commit], "", 0, made.hashes[base], base == commit - 1, "env", benchmark, "default", "1"
    verdict = verdicts.Verdict(*where, "seconds", word, 2, 9, ratio, ratio * 0.99, ratio * 1.01, 1, ratio, "", "")
    verdicts.store(made.results, {"machine": machine}, [verdict])


def suspects(made):
    history = made.history()
    found = find_suspects(history, history.setups)
    return [(made.hashes.index(each.since), made.hashes.index(each.commit), each.is_creep) for each in found]


def test_environments_that_measured_different_commits_narrow_a_change_down_together(made):
    made.store(environment="a", time_x=[1, 1, 1, _, _, _, _, 1.4, _, 1.4])
    made.store(environment="b", time_x=[1, _, _, _, 1, 1, _, _, _, 1.3])
    assert made.listed() == [(5, 7, {"box/a": "still", "box/b": "still"})]


def test_another_series_names_the_commit_that_a_sparse_one_skipped(made):
    made.store(time_x=[1, 1, 1, 1.4, 1.4, 1.4], time_y=[1, 1, _, _, _, 1.2])
    assert made.listed() == [(2, 3, {"box/env": "still"})] and suspects(made) == [(1, 3, False)]


def test_a_sparse_series_goes_with_its_own_case_and_not_with_a_change_that_was_undone(made):
    made.store(time_x=[1, 1, 2, 2, 1, 1, 1, 2, 2, 2], time_y=[1, 1, 1, 1, 1, 1.5, 1.5, 1.5, 1.5, 1.5])
    made.store(machine="sparse", time_x=[1, 1, _, _, _, _, _, _, _, 2])
    assert {commit: list(setups) for _, commit, setups in made.listed() if "sparse/env" in setups}.keys() == {7}


def test_one_cases_change_is_not_split_between_the_changes_on_either_side(made):
    levels = {"time_a": (12, 1.4), "time_x": (14, 1.3), "time_c": (16, 1.5)}
    for machine, skipped in (("A", (12, 13, 14)), ("B", (14, 15))):
        series = {
            name: [_ if n in skipped else by ** (n >= at) for n in range(30)] for name, (at, by) in levels.items()
        }
        made.store(machine=machine, **series)
    assert [(base, commit) for base, commit, _ in made.listed()] == [(11, 12), (13, 15), (15, 16)]


def test_a_spike_that_comes_only_roughly_back_undoes_no_earlier_gain_and_is_undone_by_its_way_back(made):
    made.store(time_x=[1.25] * 5 + [1] * 5 + [2.1] + [1.12] * 5 + [1] * 5)
    outcomes = {made.hashes.index(each.commit): each.outcomes[each.lead] for each in find_entries(made.history())}
    assert not outcomes[5].state.is_over and outcomes[10].state.is_over and outcomes[10].by.commit == made.hashes[11]


def test_a_change_is_not_live_on_a_machine_that_is_behind_its_revert(made):
    made.store(time_x=[1, 1, 1.4, 1.4, 1.4, 1.4, 1, 1])
    made.store(machine="behind", time_x=[1, 1, _, _, 1.4], time_y=[1, 1, _, _, 1.6])
    assert made.listed()[0] == (1, 2, {"box/env": "undone", "behind/env": "probably undone"})
    assert made.commits_listed() == [2, 6]


def test_a_confirmed_time_leads_an_energy_that_a_card_behind_still_shows(made):
    made.store(forward=[1, 1, 1.42, 1.42, 1, 1])
    made.store(machine="card", energy=[1, 1, 1.448, 1.448], cold_start=[1, 1, 3, 3])
    gate(made, 1, 2, 1.42, "b.forward")
    entry = next(each for each in find_entries(made.history()) if each.commit == made.hashes[2])
    assert [move.key[0] for move in entry.moves] == ["b.forward", "b.cold_start", "b.energy"] and entry.lead.verdict
    assert all(outcome.state.is_over for outcome in entry.outcomes.values())


def test_energy_does_not_lead_even_where_the_time_went_the_other_way(made):
    made.store(forward=[1, 1, 0.8, 0.8], energy=[1, 1, 2, 2])
    (entry,) = find_entries(made.history())
    assert [move.key[0] for move in entry.moves] == ["b.forward", "b.energy"]


def test_a_gain_and_a_loss_at_one_commit_are_both_listed(made):
    made.store(time_x=[1] * 8 + [1.06] * 8, time_y=[1] * 8 + [0.2] * 8)
    assert [(each.commit, each.lead.ratio) for each in find_entries(made.history())] == [
        (made.hashes[8], 1.06),
        (made.hashes[8], 0.2),
    ]


@pytest.mark.parametrize(
    ("values", "left"),
    [
        ([1, 1, 2, 2, 1.1, 1.1], {2: 1.1}),
        ([1, 1, 2, 2, 1.02, 1.02], {2: None}),
        ([1, 1, 1.3, 1.3, 1.95, 1.95, 1.5, 1.5], {2: None, 4: 1.5}),  # the earlier of two is reverted
        ([1, 1, 1.3, 1.3, 1.95, 1.95, 1.3, 1.3], {2: 1.3, 4: None}),
        ([1, 1, 1.3, 1.3, 1.95, 1.95, 1, 1], {2: None, 4: None}),
        ([1, 1, 1.5, 1.5, 1.25, 1.5, 1.5], {2: 1.5, 5: 1.2}),  # a dip that is reverted takes nothing back
        ([0, 0, 4, 4, 0, 0], {2: None}),
    ],
)
def test_what_is_left_of_a_slowdown(made, values, left):
    made.store(time_x=values)
    slower = {made.hashes.index(e.commit): e.outcomes[e.lead] for e in find_entries(made.history()) if e.lead.rises}
    assert {at: None if each.state.is_over else round(math.exp(each.left), 3) for at, each in slower.items()} == left


@pytest.mark.parametrize(("spiking", "listed"), [(1, [5, 6, 30, 31]), (3, [30, 31])])
def test_small_spikes_are_noise_on_a_machine_that_has_many(made, spiking, listed):
    small = {f"time_{n}": [1 + 0.1 * (at == 5 + 7 * n) for at in range(40)] for n in range(spiking)}
    made.store(**small, time_large=[1 + 0.2 * (at == 30) for at in range(40)])
    assert made.commits_listed() == listed


@pytest.mark.parametrize(("dips", "state"), [((15, 23, 31), "still"), ((15, 23, 31, 39), "not in the latest")])
def test_dips_that_are_taken_for_noise_do_not_undo_a_slowdown(made, dips, state):
    made.store(time_x=[1 if at < 8 or at in dips else 1.1 for at in range(40)])
    assert made.listed() == [(7, 8, {"box/env": state})]


def test_a_gate_on_no_branch_does_not_count_the_commits_that_it_spans(made):
    made.git("reset", "--soft", made.hashes[1])
    made.store(time_x=[1, 1, 1, _, _, _, 2])
    gate(made, 2, 6, 2)
    (entry,) = find_entries(made.history())
    assert entry.narrowest.span_to(entry.commit) is None


def test_a_gate_that_clears_the_last_commit_of_a_gap_leaves_those_before_it(made):
    made.store(time_x=[1, 1, _, _, _, 1.4, 1.4])
    gate(made, 4, 5, 1)
    assert made.listed() == [(1, 4, {"box/env": "still"})] and suspects(made) == []
    gate(made, 2, 3, 1.4)
    (entry,) = find_entries(made.history())
    assert entry.commit == made.hashes[3] and len(entry.moves) == 1 and entry.lead.verdict


def test_a_gate_across_a_slowdown_and_its_revert_clears_neither(made):
    made.store(time_x=[1, 1, 1.4, 1.4, 1, 1])
    gate(made, 0, 5, 1)
    assert made.commits_listed() == [2, 4]


def test_a_gate_across_many_commits_joins_the_change_within_them_and_does_not_lead_it(made):
    made.store(time_x=[1, 1, 1, 1.4, 1.4, 1.4])
    gate(made, 0, 5, 1.45)
    (entry,) = find_entries(made.history())
    assert entry.commit == made.hashes[3] and [move.ratio for move in entry.moves] == [1.4, 1.45]


@pytest.mark.parametrize(("ratio", "causes"), [(1.2, ["confirmed"]), (1, [])])
def test_a_creep_is_gated_from_end_to_end_and_once(made, ratio, causes):
    made.store(time_x=[1.01 ** min(max(n - 10, 0), 20) for n in range(40)])
    assert suspects(made) == [(10, 30, True)]
    gate(made, 9, 29, ratio)
    assert [each.lead.cause.value for each in find_entries(made.history())] == causes and suspects(made) == []


@pytest.mark.slow
def test_planted_histories():
    counts = count(range(200))
    assert counts["lasting steps at the right commit"] >= 0.95 * counts["lasting steps"] > 400
    assert counts["steps at the right commit"] >= 0.85 * counts["steps"]
    assert counts["creeps with no fall within, listed"] == counts["creeps with no fall within"] > 20
    assert counts["creeps listed"] >= 0.85 * counts["creeps"]
    assert counts["flat histories with an entry"] <= 0.05 * counts["flat histories"]
