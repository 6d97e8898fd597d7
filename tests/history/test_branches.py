"""A history follows git, and does so without git once a run has stored its branches."""

import json
import shutil

import pytest

from mxbench.compare.confirm import stored_suspects
from mxbench.core.errors import UserError
from mxbench.history.history import History
from mxbench.store import ancestry
from scripts.planted import START

from .repositories import Made, along

# main is 0 to 5. stable leaves it at 1, and is 6 to 9. Their dates take turns.
FORKED = along("main", 6) + along("stable", 4, parent=1, first=6, date=START + 3 * 3600)


def suspects(made, within=None):
    found = stored_suspects(made.project, {"machine": "box", "device": "cpu", "gpu": ""}, ["env"], within)
    return [made.hashes.index(each.commit) for each in found]


def store_branches(made, machine="box"):
    ancestry.store(made.results / machine, ancestry.chains_of(made.project), made.project.repository)


def test_two_flat_branches_differ_at_one_commit(tmp_path):
    made = Made(tmp_path, FORKED, branches=["main", "stable"])
    made.store(time_x=[1] * 6 + [1.3] * 4)
    assert made.listed() == [(1, 6, {"box/env@stable": "still"})] and suspects(made) == [6]
    assert [[made.hashes.index(each) for each in setup.commits] for setup in made.history().setups] == [
        [0, 1, 2, 3, 4, 5],
        [0, 1, 6, 7, 8, 9],
    ]


def test_a_change_that_branches_share_is_one_entry_with_an_outcome_on_each(tmp_path):
    made = Made(tmp_path, FORKED, branches=["main", "stable"])
    made.store(time_x=[1, 1.3, 1.3, 1.3, 1, 1] + [1.3] * 4)
    assert made.listed() == [(0, 1, {"box/env": "undone", "box/env@stable": "still"}), (3, 4, {"box/env": "still"})]


def test_commits_on_no_branch_are_kept_apart_and_confirmed_only_when_meant(tmp_path):
    made = Made(tmp_path, FORKED)
    made.store(time_x=[1] * 6 + [1.3] * 4)
    assert made.listed() == [] and suspects(made) == []
    assert [len(setup.commits) for setup in made.history().setups] == [6, 4]
    assert suspects(made, within=made.hashes[:5:-1]) == [6]
    made.git("checkout", "stable")
    assert made.listed() == [] and suspects(made) == [6]


def test_a_commit_that_a_reset_dropped_is_not_blamed_and_one_dated_back_is(tmp_path):
    commits = [*along("main", 4), ("dropped", 3, START + 10**5), ("main", 3, START - 10**6), ("main", 5, START + 10**6)]
    made = Made(tmp_path, commits)
    made.store(time_x=[1, 1, 1, 1, 2, 1.3, 1.3])
    store_branches(made)
    made.git("branch", "-D", "dropped")
    assert made.listed() == [(3, 5, {"box/env": "still"})] and suspects(made) == [5]


def test_a_reset_with_no_new_commit_drops_what_a_run_had_stored(tmp_path):
    made = Made(tmp_path, along("main", 5))
    made.store(time_x=[1, 1, 1, 1, 2])
    store_branches(made)
    made.git("reset", "--soft", "HEAD~1")
    assert made.listed() == [] and suspects(made) == []


@pytest.mark.parametrize("keeps_configuration", [True, False])
def test_the_stored_branches_tell_the_same_without_git(tmp_path, keeps_configuration):
    made = Made(tmp_path, [*FORKED, ("dropped", 3, START + 5 * 3600)], branches=["stable", "main"])
    made.store(time_x=[1] * 6 + [1.3] * 4 + [5])
    store_branches(made)
    with_git = made.listed()
    shutil.rmtree(tmp_path / ".git")
    if not keeps_configuration:
        (tmp_path / "asv.conf.json").unlink()
    assert made.listed() == with_git == [(1, 6, {"box/env": "still"})]


def test_a_clone_that_is_behind_or_shallow_loses_no_commit_that_a_run_has_seen(tmp_path):
    made = Made(tmp_path / "whole", along("main", 8))
    made.store(time_x=[1, 1, 2, 2, 2, 2, 3, 3])
    store_branches(made)
    made.git("branch", "earlier", made.hashes[4])
    made.git("clone", "--depth=2", "--branch=earlier", made.path.as_uri(), tmp_path / "clone")
    made.path = tmp_path / "clone"
    made.git("branch", "-m", "main")
    made.configure()
    assert made.commits_listed() == [2, 6] and not made.history().branches[0].guessed


def test_a_shallow_clone_puts_what_it_lacks_in_the_order_of_its_dates(tmp_path):
    made = Made(tmp_path / "whole", along("main", 8))
    made.store(time_x=[1, 1, 2, 2, 2, 2, 3, 3])
    made.git("clone", "--depth=3", made.path.as_uri(), tmp_path / "clone")
    made.path = tmp_path / "clone"
    made.configure()
    assert made.commits_listed() == [2, 6] and made.history().branches[0].guessed == set(made.hashes[:5])


def test_a_machine_with_a_stale_clone_drops_no_newer_commit(tmp_path):
    made = Made(tmp_path, along("main", 6))
    made.store(time_x=[1, 1, 1, 1, 2, 2])
    store_branches(made)
    made.git("reset", "--soft", "HEAD~3")
    made.store(machine="stale", time_x=[1])
    store_branches(made, "stale")
    shutil.rmtree(tmp_path / ".git")
    assert made.commits_listed() == [4]


def test_results_of_another_repository_stand_in_the_order_of_their_dates(tmp_path):
    made, other = Made(tmp_path / "a", along("main", 4)), Made(tmp_path / "b", along("main", 2, date=1))
    made.store(time_x=[1, 1, 2, 2])
    made.path = other.path
    assert made.commits_listed() == [2]


def test_the_repository_of_the_benchmarks_alone_does_not_outrank_the_stored_branches(tmp_path):
    made = Made(tmp_path / "subject", FORKED, branches=["main", "stable"])
    made.store(time_x=[1] * 6 + [1.3] * 4)
    store_branches(made)
    made.path = Made(tmp_path / "benchmarks", along("main", 2, date=1), branches=["main", "stable"]).path
    assert made.listed() == [(1, 6, {"box/env@stable": "still"})]


def test_a_branch_that_is_behind_its_remote_has_dropped_nothing(tmp_path):
    made = Made(tmp_path, along("main", 6))
    made.store(time_x=[1, 1, 1, 1, 2, 2])
    made.git("update-ref", "refs/remotes/origin/main", "main")
    made.git("reset", "--soft", "HEAD~3")
    assert made.commits_listed() == [4]


def test_a_run_at_an_old_commit_keeps_the_later_ones_on_the_branch(tmp_path):
    made = Made(tmp_path, along("main", 6), branches=["HEAD"])
    made.store(time_x=[1, 1, 1, 1, 2, 2])
    store_branches(made)
    made.git("checkout", "--detach", "HEAD~3")
    store_branches(made)
    assert made.commits_listed() == [4]
    shutil.rmtree(tmp_path / ".git")
    assert made.commits_listed() == [4]


def test_git_gives_the_subjects_that_stock_asv_does_not_store(tmp_path):
    made = Made(tmp_path, along("main", 2))
    made.store(time_x=[1, 1])
    assert [made.history().commits[each].subject for each in made.hashes] == ["Commit 0", "Commit 1"]
    assert [each.subject for each in History(made.results).commits.values()] == ["", ""]


def test_a_branch_may_be_only_on_origin_and_an_unknown_one_is_named(tmp_path):
    made = Made(tmp_path, FORKED, branches=["main", "stable", "typo"])
    made.store(time_x=[1] * 6 + [1.3] * 4)
    made.git("update-ref", "refs/remotes/origin/stable", "stable")
    made.git("branch", "-D", "stable")
    (notice,) = made.history().notices
    assert made.commits_listed() == [6] and "typo" in notice


@pytest.mark.parametrize(
    "content", ["{", '{"version": 1}', '{"version": 1, "seen": 1, "branches": {"main": {"commits": []}}}']
)
def test_a_damaged_file_of_branches_is_named_and_set_aside(tmp_path, content):
    made = Made(tmp_path, along("main", 4))
    made.store(time_x=[1, 1, 2, 2])
    (made.results / "box" / ancestry.NAME).write_text(content)
    assert made.commits_listed() == [2] and f"box/{ancestry.NAME} is damaged" in made.history().problems[0]
    store_branches(made)
    assert len(ancestry.load(made.results / "box").branches["main"].commits) == 4
    assert (made.results / "box" / f"{ancestry.NAME}.damaged-1").read_text() == content


@pytest.mark.parametrize(
    ("settings", "listed"),
    [
        ({}, [3, 6]),
        ({"regressions_thresholds": {"b.time_x": 0.3}}, [6]),
        ({"regressions_thresholds": {".*": 0.01, r"b\.time_x@main": "0.3"}}, [6]),
        ({"regressions_thresholds": {"time_x": 0.3, ".*@stable": 0.3}}, [3, 6]),
        ({"regressions_first_commits": {".*": None}}, []),
        ({"regressions_first_commits": {".*": "v1"}}, [6]),
        ({"regressions_first_commits": {".*": "v1~1"}}, [3, 6]),
        ({"regressions_first_commits": {"other": None}}, [3, 6]),
    ],
    ids=json.dumps,
)
def test_asvs_settings_for_regressions_hold_for_the_dashboard_and_for_confirm(tmp_path, settings, listed):
    made = Made(tmp_path, along("main", 9), **settings)
    made.git("tag", "v1", made.hashes[3])
    made.store(time_x=[1] * 3 + [1.2] * 3 + [2] * 3)
    assert made.commits_listed() == sorted(suspects(made)) == listed and not made.history().notices


def test_a_first_commit_that_is_on_no_branch_is_named(tmp_path):
    made = Made(tmp_path, along("main", 2), regressions_first_commits={".*": "v9"})
    made.store(time_x=[1, 2])
    assert made.commits_listed() == [1] and "v9" in made.history().notices[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"regressions_thresholds": {"(": 0.1}}, "no regular expression"),
        ({"regressions_thresholds": {".*": "5%"}}, "shares such as 0.05"),
        ({"regressions_thresholds": {".*": -1}}, "shares such as 0.05"),
        ({"regressions_thresholds": 0.1}, "cannot be 0.1"),
        ({"regressions_first_commits": {".*": 1234567}}, "commits in quotes"),
    ],
)
def test_bad_settings_for_regressions_are_refused(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        Made(tmp_path, along("main", 1), **settings).history()
