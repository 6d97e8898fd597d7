"""The manual's examples, its links, and its list of what is public."""

import re

import pytest

from mxbench.commands.dispatch import COMMANDS, load
from scripts.manual import BLOCK, PAGES, pages_with_examples, run_examples
from scripts.scratch import ROOT


def words(text):
    return set(re.findall(r"\b[A-Za-z_]{3,}\b", text))


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, id=page.stem, marks=[pytest.mark.idle] * (page.stem == "limits")) for page in pages_with_examples()],
)  # fmt: skip
def test_the_examples_run_and_print_what_their_samples_show(page, tmp_path):
    """Names of CPUs, verdicts and warnings differ from run to run, so half of the words must do."""
    examples = list(run_examples(page, tmp_path))
    for example in (each for each in examples if each.sample is not None):
        shown = words(example.sample)
        assert bool(shown) == bool(example.output), example.command
        assert len(shown & words(example.output)) >= 0.5 * len(shown), example.output
    said = "".join(example.output for example in examples)
    if page.stem == "limits":
        statuses = dict(re.findall(r"^(\w+) +(ok|n/a|inconclusive) ", said, re.MULTILINE))
        checked = [name for name, status in statuses.items() if status != "n/a"]
        assert checked == ["device", "host_memory", "time", "scaling", "gate_identical", "gate_slowdown"]
        assert statuses["device"] == statuses["host_memory"] == "ok" and len(statuses) == 14
    if page.stem == "tutorial":
        assert re.search("Confirmed, regressed: .{8} Clip", said) and re.search(r"─\ncollate \(train.py:", said)
        assert "1 improved" in said and "is accepted in Train.forward_backward" in said
    if page.stem == "workloads":
        assert "3 right, 0 wrong" in said


def test_every_command_has_an_example():
    shown = re.findall(r"^(?:\$ )?mxbench (\w+) ?", "".join(block[2] for page in PAGES for block in BLOCK.finditer(page.read_text())), re.MULTILINE)  # fmt: skip
    assert set(shown) == set(COMMANDS)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text())):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], (
                anchor
            )


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_lists_the_flags_that_there_are(command, capsys):
    with pytest.raises(SystemExit):
        load([command, "--help"])
    flags = set(re.findall(r"^  (?:-\w.*, )?(--[\w-]+)", capsys.readouterr().out, re.MULTILINE)) - {
        "--help",
        "--json",
        "--config",
        "--verbose",
    }
    row = re.search(rf"^\| `{command}\b.*?\|(.*)\|", (ROOT / "docs/reference.md").read_text(), re.MULTILINE)[1]
    groups = {
        "selection": "--bench --exclude --size",
        "machine,": "--device --python --mxnet --timeout",
        "Slurm": "--slurm --slurm-partition --slurm-gres --slurm-time --slurm-jobs --slurm-option",
    }
    listed = " ".join([row, *(names for group, names in groups.items() if f" {group}" in f"{row.rstrip()},")])
    assert set(re.findall(r"--[\w-]+", listed)) == flags
