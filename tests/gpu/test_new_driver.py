"""After a change of driver, a stored commit is measured again, and the two readings are compared."""

import re

import pytest

from tests.stored import Shared

from .simulator import LARGE, Simulated, mlp


@pytest.mark.parametrize("device", ["gpu:0", "gpu:all"])
def test_skip_existing_notices_a_new_driver_where_commits_are_built(scratch, tmp_path, device):
    shared = Shared(tmp_path / "subject")
    shared.wrapper = Simulated.wrapper
    shared.configure(environment_type="uv", plugins=[])
    shared.commit("One")

    def night(driver):
        shared.mxbench("run", "--device", device, "--skip-existing", SIMGPU_DRIVER=driver, SIMGPU_SAME_MODEL="1")
        return shared.stored()["b.track_cost", "default"].facts["driver"], shared.paths()[0].read_bytes()

    first = night("550")
    assert night("550") == first and first[0].startswith("550")
    assert night("535")[0].startswith("535")


def test_one_command_says_what_a_new_driver_has_cost(scratch):
    case = "-b", mlp(LARGE, "forward_backward")
    scratch.mxbench("run", *case, SIMGPU_DRIVER="470", SIMGPU_TFLOPS="2")
    assert "(was " in scratch.mxbench("run", *case, SIMGPU_DRIVER="550", SIMGPU_TFLOPS="1.6").stdout
    scratch.wrapper = ()  # so that there is no card
    shown = scratch.mxbench("show", "--against", "earlier").stdout
    print(shown)
    assert re.search(r"driver: 470\S* → 550", shown) and re.search(r" 1\.2\d\d .* regressed", shown)
