"""A parent that has started CUDA cannot fork a worker that uses it."""

import pytest

from tests.end_to_end.test_forked_workers import cases_of

START_CUDA = "assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0"


@pytest.mark.parametrize(("at_import", "is_forked"), [("import ctypes", True), (f"import ctypes; {START_CUDA}", False)])
def test_only_a_module_that_starts_cuda_at_its_import_is_not_forked(scratch, at_import, is_forked):
    document, cases = cases_of(scratch, "run", "--quick", "-b", r"\(1\)", at_import=at_import, call=START_CUDA)
    assert document["results"][0]["status"] == "ok" and cases[0][2] == is_forked
