"""Verdicts under an accepted slowdown, and between which commits an acceptance holds."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.compare.memory import MemoryPairs
from mxbench.compare.stopping import Limit
from mxbench.compare.team_rules import changes_of_rules
from mxbench.compare.verdict import Pair, judge_against_accepted
from mxbench.core.errors import UserError
from mxbench.history.accepted import Acceptance, Acceptances, Accepted, Authored, Slowdown, by_series
from mxbench.sampling.memory import Peak
from mxbench.subject.project import Project
from scripts.scratch import commit, git
from tests.subjects import Subject


def judged(ratio, accepted, direction, seed=0):
    noise, sign = random.Random(seed), -1 if direction == "higher" else 1
    logs = [sign * math.log(ratio) + noise.gauss(0, 0.005) for _ in range(12)]
    return judge_against_accepted([Pair(x, x, True) for x in logs], accepted, 0.02, 1, True, direction)


@given(st.floats(1.05, 4), st.floats(0, 1), st.sampled_from(["lower", "higher"]), st.integers(0, 99))
def test_up_to_the_accepted_size_passes_and_a_tenth_more_fails(size, share, direction, seed):
    accepted = Accepted(size, size * 1.03, "why")
    within, beyond = (judged(ratio, accepted, direction, seed) for ratio in (size**share, size * 1.1))
    assert within.is_accepted or within.verdict == "unchanged"
    assert (beyond.verdict, beyond.is_accepted) == ("regressed", False)


@pytest.mark.parametrize(("rise", "count", "passes"), [(150, 150, True), (170, 150, False), (150, 200, False)])
def test_every_figure_of_memory_must_be_within_what_is_accepted(rise, count, passes):
    base, head = ([Peak("gpu_memory", [a * 2**20], allocated=b * 2**20)] * 3 for a, b in ((100, 100), (rise, count)))
    estimate, *_ = MemoryPairs("gpu_memory", Limit(0.02, Accepted(1.5, 1.5, "why")), base, head).judge()
    assert (estimate.verdict, estimate.is_accepted) == ("regressed", passes)


@pytest.fixture
def subject(tmp_path):
    subject = Subject(tmp_path / "subject")
    subject.start_a_suite("p")
    subject.start = subject.commit_factor(1, "Start")
    return subject


def acceptances(subject):
    project = Project(subject.path)
    return Acceptances(project, project.repository)


def accept(subject, base, slow, ratio=1.2, case="default"):
    commits = map(Project(subject.path).revision, git(subject.path, "rev-list", f"{base}..{slow}").split())
    record = Acceptance("Why / not", [Slowdown("b.t", case, ratio, ratio)], "the CPU", {each.commit: Authored(each.date, each.subject) for each in commits})  # fmt: skip
    acceptances(subject).record(record, base, slow)


def go_to_a_later_second(monkeypatch):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2090-01-01T00:00:00Z")


def sizes(subject, base, head):
    commits = (name and git(subject.path, "rev-parse", name) for name in (base, head))
    return [round(each.up_to, 3) for each in by_series(acceptances(subject).between(*commits).values()).values()]


@pytest.mark.parametrize("how", ["squash", "rebase", "merge"])
def test_it_holds_for_its_change_however_that_is_merged_and_for_no_other(subject, how):
    git(subject.path, "checkout", "-qb", "feature")
    accept(subject, subject.start, subject.commit_factor(2, "Slower"))
    assert sizes(subject, "main", None) == sizes(subject, "main", "HEAD") == [1.2]
    commit(subject.path, "Accept")
    git(subject.path, "checkout", "-q", "main")
    before = commit(subject.path, "Meanwhile")
    assert sizes(subject, subject.start, "feature") == [1.2]
    git(subject.path, *{"squash": ["merge", "--squash", "feature"], "rebase": ["cherry-pick", "..feature"], "merge": ["merge", "--no-commit", "feature"]}[how])  # fmt: skip
    if how != "rebase":
        commit(subject.path, "A feature (#7)")
    commit(subject.path, "Later")
    assert sizes(subject, before, "HEAD~1") == [1.2]
    assert (
        sizes(subject, "HEAD~1", "HEAD") == sizes(subject, "HEAD", None) == sizes(subject, subject.start, before) == []
    )
    if how == "rebase":
        assert (sizes(subject, "HEAD~3", "HEAD~2"), sizes(subject, "HEAD~2", "HEAD~1")) == ([1.2], [])


def test_accepting_again_replaces_the_size_and_that_of_a_later_change_multiplies_it(subject):
    slow = subject.commit_factor(2, "Slower")
    accept(subject, subject.start, slow)
    accept(subject, subject.start, slow, 1.5)
    assert sizes(subject, subject.start, slow) == [1.5] and len(acceptances(subject).at(None)) == 1
    accepted = commit(subject.path, "Accept")
    accept(subject, accepted, subject.commit_factor(3, "Slower still"), 2)
    assert (sizes(subject, accepted, "HEAD"), sizes(subject, subject.start, "HEAD")) == ([2], [3])


def test_accepting_again_after_a_rewording_or_before_a_commit_does_not_multiply(subject):
    accept(subject, subject.start, subject.commit_factor(2, "Slower"))
    git(subject.path, "commit", "--amend", "-qm", "Reworded")
    accept(subject, subject.start, git(subject.path, "rev-parse", "HEAD"))
    committed = commit(subject.path, "Accept")
    assert sizes(subject, subject.start, "HEAD") == [1.2]
    accept(subject, subject.start, committed, 1.3)
    assert sizes(subject, subject.start, "HEAD") == [1.3]


def test_an_acceptance_that_comes_after_its_squash_allows_nothing(subject):
    git(subject.path, "checkout", "-qb", "feature")
    subject.commit_factor(2, "Slower")
    slow = subject.commit_factor(3, "Slower still")
    git(subject.path, "checkout", "-q", "main")
    git(subject.path, "merge", "--squash", "feature")
    commit(subject.path, "A feature (#7)")
    accept(subject, subject.start, slow)
    subject.commit_factor(4, "The next pull request")
    assert (sizes(subject, "HEAD~1", "HEAD"), sizes(subject, subject.start, "HEAD")) == ([], [1.2])


@pytest.mark.parametrize("how", ["squash", "fast-forward", "fast-forward without its file"])
def test_the_second_of_two_stacked_pull_requests_cannot_spend_the_firsts_size_again(subject, how):
    git(subject.path, "checkout", "-qb", "first")
    slow = subject.commit_factor(2, "Slower")
    accept(subject, subject.start, slow, 1.4)
    commit(subject.path, "Accept the first")
    git(subject.path, "checkout", "-qb", "second")
    accept(subject, subject.start, subject.commit_factor(3, "Slower still"), 1.6)
    commit(subject.path, "Accept the second")
    git(subject.path, "checkout", "-q", "main")
    git(subject.path, "merge", *{"squash": ["--squash", "first"], "fast-forward": ["first"]}.get(how, [slow]))
    base = commit(subject.path, "The first (#1)")
    git(subject.path, "rebase", "--onto", "main", "first" if "without" not in how else slow, "second")
    assert sizes(subject, "main", "second") == sizes(subject, "main", None) == []
    project = Project(subject.path)
    assert "Run `mxbench accept` again" in changes_of_rules(project, project.revision(base), None)[0]
    accept(subject, base, git(subject.path, "rev-parse", "HEAD"), 1.15)
    assert sizes(subject, "main", None) == [1.15] and len(acceptances(subject).at(None)) == 1


def test_nor_can_a_branch_that_goes_on_after_it_was_squashed(subject):
    git(subject.path, "checkout", "-qb", "feature")
    slow = subject.commit_factor(2, "Slower")
    git(subject.path, "checkout", "-q", "main")
    git(subject.path, "merge", "--squash", "feature")
    commit(subject.path, "A feature (#7)")
    git(subject.path, "checkout", "-q", "feature")
    accept(subject, subject.start, slow)
    commit(subject.path, "Accept")
    git(subject.path, "merge", "--no-commit", "main")
    commit(subject.path, "Merge main")
    subject.commit_factor(3, "Slower still")
    assert sizes(subject, "main", "feature") == []


@pytest.mark.parametrize("how", ["squash", "pick", "revert"])
def test_accepting_holds_though_the_branch_keeps_commits_that_the_base_has(subject, how):
    git(subject.path, "checkout", "-qb", "feature")
    first = subject.commit_factor(2, "Slower")
    accept(subject, subject.start, first, 1.4)
    commit(subject.path, "Accept the first")
    git(subject.path, "checkout", "-q", "main")
    commit(subject.path, "Meanwhile")
    git(subject.path, *(["merge", "--squash", "feature"] if how == "squash" else ["cherry-pick", first]))
    if how == "revert":
        git(subject.path, "revert", "--no-edit", "HEAD")
    base = commit(subject.path, "The first (#1)")
    if how == "revert":
        git(subject.path, "checkout", "-qb", "again")
        git(subject.path, "cherry-pick", first)
    else:
        git(subject.path, "checkout", "-q", "feature")
        git(subject.path, "merge", "--no-edit", "main")
        subject.commit_factor(3, "Slower still")
    accept(subject, base, git(subject.path, "rev-parse", "HEAD"), 1.15)
    commit(subject.path, "Accept the rest")
    assert sizes(subject, "main", "HEAD") == [1.15]


@pytest.mark.parametrize("merged", ["--ff", "--squash"])
@pytest.mark.parametrize("how", ["pick", "pick and mend", "revert the revert"])
def test_a_change_that_returns_after_its_revert_counts_once(subject, how, merged, monkeypatch):
    slow = subject.commit_factor(2, "Slower")
    accept(subject, subject.start, slow, 1.4)
    commit(subject.path, "Accept")
    go_to_a_later_second(monkeypatch)
    git(subject.path, "revert", "--no-edit", slow)
    base = git(subject.path, "rev-parse", "HEAD")
    assert sizes(subject, subject.start, "main") == []
    git(subject.path, "checkout", "-qb", "again")
    git(subject.path, *(["cherry-pick", slow] if "pick" in how else ["revert", "--no-edit", base]))
    if "mend" in how:
        subject.commit_factor(3, "Mend it")
    accept(subject, base, git(subject.path, "rev-parse", "HEAD"), 1.5)
    commit(subject.path, "Accept it again")
    assert sizes(subject, "main", "again") == [1.5]
    git(subject.path, "checkout", "-q", "main")
    git(subject.path, "merge", merged, "again")
    commit(subject.path, "Again (#2)")
    assert sizes(subject, subject.start, "main") == [1.5]


def test_the_acceptance_of_a_change_that_has_returned_to_main_is_not_the_next_pull_requests(subject):
    slow = subject.commit_factor(2, "Slower")
    git(subject.path, "revert", "--no-edit", slow)
    git(subject.path, "cherry-pick", slow)
    accept(subject, *git(subject.path, "rev-parse", "HEAD~1", "HEAD").split())
    subject.commit_factor(3, "The next pull request")
    assert (sizes(subject, "HEAD~2", "HEAD~1"), sizes(subject, "HEAD~1", "HEAD")) == ([1.2], [])


@pytest.mark.parametrize("then", ["nothing", "rewritten", "never merged"])
def test_a_pull_request_that_brings_only_the_file_of_another_change_gets_nothing(subject, then):
    git(subject.path, "checkout", "-qb", "feature")
    subject.write("check.py", "check()\ncheck_again()\n")
    slow = commit(subject.path, "Check")
    git(subject.path, "checkout", "-q", "main")
    if then != "never merged":
        git(subject.path, "merge", "--squash", "feature")
    subject.write("notes.txt", "With other edits")
    commit(subject.path, "A feature (#7)")
    if then == "rewritten":
        subject.write("check.py", "check(twice=True)\n")
        commit(subject.path, "Tidy")
    accept(subject, subject.start, slow)
    subject.commit_factor(4, "The next pull request")
    assert sizes(subject, "HEAD~1", "HEAD") == sizes(subject, "HEAD~1", None) == []
    assert sizes(subject, subject.start, "HEAD") == ([1.2] if then == "nothing" else [])
    project = Project(subject.path)
    assert "allows nothing here" in changes_of_rules(project, project.revision("HEAD~1"), None)[0]


@pytest.mark.parametrize("how", ["with other edits", "in two steps", "in the working tree"])
def test_a_change_that_is_undone_by_hand_leaves_nothing_to_spend(subject, how):
    subject.write("check.py", "check()\ncheck_again()\n")
    accept(subject, subject.start, commit(subject.path, "Check"))
    commit(subject.path, "Accept")
    if how == "in two steps":
        subject.write("check.py", "check()\n")
        commit(subject.path, "Check less")
    assert sizes(subject, subject.start, None) == [1.2]
    subject.write("check.py", "pass\n")
    if how != "in the working tree":
        subject.commit_factor(3, "Slower for another reason")
    assert sizes(subject, subject.start, None) == []
    project = Project(subject.path)
    assert "undone or rewritten" in changes_of_rules(project, project.revision(subject.start), None)[0]
    accept(subject, subject.start, commit(subject.path, "Go on"), 1.1)
    assert sizes(subject, subject.start, None) == [1.1] and len(acceptances(subject).at(None)) == 1


@pytest.mark.parametrize(("before", "after"), [("a\nb\nc\n", "a\nc\n"), ("a\nb\nc\n", "b\nc\na\n"), ("\0a", "\0b"), ("a\n", "  a\n"), ("", "".join(f"{n}\n" for n in range(999)))], ids=["removal", "move", "binary", "indent", "large"])  # fmt: skip
def test_any_kind_of_edit_is_known_in_a_squash_with_others_and_in_its_revert(subject, before, after, monkeypatch):
    (file := subject.path / "ein Maß.txt").write_text(before)
    base = commit(subject.path, "Before")
    go_to_a_later_second(monkeypatch)
    git(subject.path, "checkout", "-qb", "feature")
    file.write_text(after)
    accept(subject, base, commit(subject.path, "Slower"))
    subject.commit_factor(2, "Accept, and answer the review")
    git(subject.path, "checkout", "-q", "main")
    git(subject.path, "merge", "--squash", "feature")
    assert sizes(subject, base, None) == [1.2]
    commit(subject.path, "A feature (#7)")
    assert sizes(subject, base, "HEAD") == [1.2]
    file.write_text(before)
    assert sizes(subject, base, commit(subject.path, "Take it back")) == []


def test_a_line_in_common_does_not_make_another_change_the_accepted_one(subject):
    git(subject.path, "checkout", "-qb", "feature")
    subject.write("check.py", "import time\n" + "".join(f"check({n})\n" for n in range(9)))
    accept(subject, subject.start, commit(subject.path, "Check"))
    git(subject.path, "checkout", "-q", "main")
    subject.write("check.py", "import time\n")
    assert sizes(subject, subject.start, commit(subject.path, "Unrelated, with the stray file")) == []


def test_a_pull_request_whose_lines_were_amended_is_told_before_its_squash(subject):
    subject.write("check.py", "check()\n")
    accept(subject, subject.start, commit(subject.path, "Check"))
    subject.write("check.py", "check_everything()\n")
    git(subject.path, "add", "-A")
    git(subject.path, "commit", "--amend", "--no-edit")
    assert sizes(subject, subject.start, "HEAD") == []
    accept(subject, subject.start, git(subject.path, "rev-parse", "HEAD"), 1.1)
    assert sizes(subject, subject.start, commit(subject.path, "Again")) == [1.1]


def test_a_line_that_main_has_too_holds_after_a_merge_and_in_a_shallow_clone(subject, tmp_path):
    subject.write("check.py", "wait()\nwork()\n")
    base = commit(subject.path, "Wait before")
    git(subject.path, "checkout", "-qb", "feature")
    subject.write("check.py", "wait()\nwork()\nwait()\n")
    accept(subject, base, commit(subject.path, "Wait after"))
    commit(subject.path, "Accept")
    git(subject.path, "checkout", "-q", "main")
    commit(subject.path, "Meanwhile")
    git(subject.path, "merge", "--no-edit", "feature")
    assert sizes(subject, "HEAD^", "HEAD") == [1.2]
    git(tmp_path, "clone", "--depth", "2", subject.path.as_uri(), "shallow")
    subject.path = tmp_path / "shallow"
    assert sizes(subject, "HEAD^", "HEAD") == [1.2]


def test_a_merged_revert_is_seen_however_the_user_likes_merges_shown(subject):
    git(subject.path, "config", "log.diffMerges", "dense-combined")
    accept(subject, subject.start, slow := subject.commit_factor(2, "Slower"))
    commit(subject.path, "Accept")
    git(subject.path, "checkout", "-qb", "back")
    git(subject.path, "revert", "--no-edit", slow)
    git(subject.path, "checkout", "-q", "main")
    git(subject.path, "merge", "--no-ff", "--no-edit", "back")
    assert sizes(subject, subject.start, "HEAD") == []


def test_the_revert_of_a_change_that_renames_its_file_is_seen(subject):
    lines = "".join(f"work({n})\n" for n in range(20))
    subject.write("old.py", lines)
    base = commit(subject.path, "Before")
    git(subject.path, "mv", "old.py", "new.py")
    subject.write("new.py", f"{lines}check()\n")
    accept(subject, base, slow := commit(subject.path, "Rename and check"))
    assert sizes(subject, base, commit(subject.path, "Accept")) == [1.2]
    git(subject.path, "revert", "--no-edit", slow)
    assert sizes(subject, base, "HEAD") == []


def test_the_later_part_of_a_change_gets_what_its_earlier_acceptance_left(subject):
    accept(subject, subject.start, subject.commit_factor(2, "Slower"), 1.25)
    first = commit(subject.path, "Accept the first")
    accept(subject, subject.start, second := subject.commit_factor(3, "Slower still"), 1.5)
    commit(subject.path, "Accept both")
    assert (sizes(subject, first, second), sizes(subject, subject.start, "HEAD")) == ([1.2], [1.5])


def test_a_branch_may_bring_the_acceptance_of_a_change_that_is_on_main(subject):
    accept(subject, subject.start, slow := subject.commit_factor(2, "Slower"), 1.3)
    git(subject.path, "checkout", "-qb", "feature")
    commit(subject.path, "Accept what is on main")
    project = Project(subject.path)
    [said] = changes_of_rules(project, project.revision(slow), project.revision("HEAD"))
    assert "the base has its change already" in said
    accept(subject, slow, subject.commit_factor(3, "Slower still"), 1.2)
    assert (sizes(subject, subject.start, slow), sizes(subject, slow, "HEAD")) == ([1.3], [1.2])


def test_each_commit_of_a_change_that_was_not_squashed_is_within_it(subject):
    first = subject.commit_factor(2, "Slower")
    accept(subject, subject.start, second := subject.commit_factor(3, "Slower still"))
    commit(subject.path, "Accept")
    subject.commit_factor(4, "The next pull request")
    assert (sizes(subject, subject.start, first), sizes(subject, first, second)) == ([1.2], [1.2])
    assert sizes(subject, first, "HEAD") == []


def test_on_a_detached_head_one_acceptance_does_not_delete_another(subject):
    git(subject.path, "checkout", "-q", "--detach")
    first, second = subject.commit_factor(2, "Slower"), subject.commit_factor(3, "Slower still")
    accept(subject, subject.start, first, 1.3)
    accept(subject, first, second, 1.2)
    assert sizes(subject, "main", "HEAD") == [1.56]


@pytest.mark.parametrize("text", ["", "[]", '{"reason": " "}', "<<<<<<< HEAD"])
def test_a_damaged_file_is_named(subject, text):
    subject.write("mxbench-accepted/mine.json", text)
    with pytest.raises(UserError, match=r"mxbench-accepted/mine\.json is not"):
        acceptances(subject).between(subject.start, None)
