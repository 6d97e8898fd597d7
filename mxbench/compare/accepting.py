"""From a gate of a change to its acceptance."""

from collections.abc import Sequence

from ..core.errors import UserError
from ..history.accepted import Acceptance, Authored, Slowdown
from ..subject.commits import branch_names
from ..subject.git import Revision
from ..subject.project import Project
from .results import Comparison
from .verdict import FOR_MORE_PAIRS, INCONCLUSIVE, REGRESSED

PRECISION = 0.02  # a size that is too low would keep the gate from ever passing the change
BUDGETS = 4  # of a gate's, by default
LARGEST_MARGIN = 1.04  # over the measured ratio, however wide its interval is
USUAL_TARGETS = ("main", "master", "origin/HEAD")


def base_of(project: Project, head: Revision) -> Revision:
    """Give the commit at which the head's branch left the main one, or the head's parent if it is on that."""
    repository = project.versioned()
    targets = [name for name in branch_names(project, repository) if name != "HEAD"] or USUAL_TARGETS
    names = [name for target in targets for name in (target, f"origin/{target}") if repository.commit_named(name)]
    forks = [repository.revision(fork) for name in names if (fork := repository.merge_base(name, head.commit))]
    latest = max(forks, key=lambda fork: fork.depth, default=head)
    if latest.commit != head.commit:
        return latest
    if not (parent := repository.parent(head.commit)):
        raise UserError(f"{head} has no commit before it in this clone, so nothing shows what it made slower.")
    return repository.revision(parent)


def is_a_slowdown(row: Comparison) -> bool:
    """Tell whether a row is surely worse, by an amount that is known."""
    is_sure = row.verdict in (REGRESSED, INCONCLUSIVE) and row.doubt in FOR_MORE_PAIRS
    return is_sure and row.costs is not None and row.costs[0] > 1


def acceptance_of(
    project: Project, base: Revision, head: Revision, rows: Sequence[Comparison], reason: str, device: str
) -> Acceptance:
    """Accept these rows. Of a series that was gated in several environments, the worst counts."""
    slowdowns = {}
    for row in sorted(rows, key=lambda row: row.cost_ratio or 0):
        assert row.costs
        _, ratio, high = row.costs
        up_to = min(high, ratio * LARGEST_MARGIN)
        slowdowns[row.benchmark, row.stored_case] = Slowdown(
            row.benchmark, row.stored_case, round(ratio, 3), round(up_to, 3)
        )
    repository = project.versioned()
    commits = repository.describe(repository.commits(f"{base.commit}..{head.commit}"))
    authored = {each.commit: Authored(each.date, each.subject) for each in commits}
    return Acceptance(reason, [slowdowns[key] for key in sorted(slowdowns)], device, authored)
