"""A user's repository that is quick to build and to measure, and ways to look at what it has stored."""

import csv
import json
import os
import sysconfig

from .end_to_end.test_whose_code_ran import BARE, Repository

MACHINE = {"machine": "box", "arch": "x86_64", "cpu": "Theirs", "num_cpu": "2", "os": "Linux", "ram": "1"}
FOR_STOCK_ASV = """
Bare.run = lambda self, arguments, **options: self.run_executable("python", arguments, **options)
"""
# Root may write anywhere, unless it gives up that right.
OBEYING_PERMISSIONS = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-all") if os.geteuid() == 0 else ()


class Shared(Repository):
    """mxbench and stock asv both store its results, under the machine "box"."""

    def __init__(self, path):
        super().__init__(path)
        self.write("bare_plugin.py", BARE + FOR_STOCK_ASV)
        self.home = path.with_name("home")
        self.home.mkdir()
        (self.home / ".asv-machine.json").write_text(json.dumps({"box": MACHINE, "version": 1}))
        self.results = path / "results"

    def measure(self, *arguments, **options):
        return self.mxbench("run", "--machine", "box", *arguments, **options)

    def stock(self, *arguments, **options):
        """Run asv without our plugin. The environment borrows our asv_runner."""
        return self.asv(*arguments, HOME=str(self.home), ASV_PYTHONPATH=sysconfig.get_path("purelib"), **options)

    def with_plugin(self, *arguments, **options):
        configuration = json.loads((self.path / "asv.conf.json").read_text())
        configuration["plugins"].append(".mxbench.asv_plugin")
        self.write("asv.plugin.json", json.dumps(configuration))
        return self.asv(*arguments, "--config", "asv.plugin.json", **options)

    def reported(self):
        """Build the dashboard, and return the lines of its CSV."""
        self.mxbench("report")
        return read_csv(self.path / "dashboard/mxbench/results.csv")


def read_csv(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
