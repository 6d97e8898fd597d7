import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from mxbench.machine.device import Device
from mxbench.sampling.launcher import Launcher
from mxbench.subject.project import Project
from scripts.scratch import ONE_THREAD, ROOT

from .scratch import Scratch

# Before anything imports MXNet. The tests measure the CPU even on a machine with a card.
for name in [name for name in os.environ if name.startswith(("MXBENCH_", "DMLC_", "PYTHONDONTWRITE"))]:
    del os.environ[name]
os.environ.update(ONE_THREAD, MXBENCH_DEVICE="cpu")
# In a background job or under nohup, the commands under test would otherwise inherit ignored signals.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def scratch(tmp_path, request):
    marked = request.node.get_closest_marker
    return Scratch(tmp_path / "a projéct", on_mxnet=bool(marked("toy_on_mxnet")), alone=bool(marked("toy_alone")))


@pytest.fixture(scope="session")
def launcher():
    with Launcher(Project(ROOT), Device(None)) as shared:
        yield shared
