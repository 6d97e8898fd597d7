"""`mxbench model` on a card for which the MXNet wheels have no code."""

from .test_model import write_model


def test_the_remedy_is_a_flag_that_the_command_takes(scratch):
    write_model(scratch, 64)
    done = scratch.mxbench("model", "m", "--shape", "8,16", status=2, SIMGPU_CAPABILITY="120", SIMGPU_DRIVER="580")
    assert "--against onnxruntime" in done.stderr and "-b torch" not in done.stderr
