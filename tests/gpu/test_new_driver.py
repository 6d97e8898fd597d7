"""The nightly command measures a stored commit again once the driver has changed."""

import pytest

from tests.stored import Shared

from .simulator import Simulated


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
