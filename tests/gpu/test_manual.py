"""The manual's examples that need cards."""

from scripts.manual import PAGES, run_examples

from .simulator import Simulated


def test_they_run(scratch, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMGPU_SAME_MODEL", "1")
    (page,) = (page for page in PAGES if "# needs cards" in page.read_text())
    shared, parallel = run_examples(page, tmp_path, "cards", Simulated.wrapper)
    assert "Measured on Simulated GPU" in shared.output and "speed-up" in parallel.output
