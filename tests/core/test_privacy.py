"""Secrets and control bytes stay out of what gets published."""

import pytest

from mxbench.core.privacy import HIDDEN, redact, shown


@pytest.mark.parametrize(
    ("name", "value", "is_shown"),
    [("MXNET_USE_FUSION", "0", True), ("MXNET_ENGINE_TYPE", "NaiveEngine", True), ("SCALE", "1e-3", True),
     ("OMP_PROC_BIND", "spread", True), ("MXNET_CUDNN_ALGO_VERBOSE", "True", True), ("MY_TOKEN", "1234", False),
     ("db_password", "1", False), ("MXNET_ACCESSKEY", "123456789012", False), ("MXNET_S3", "hunter", False), ("ACCOUNT", "4111111111111111", False)],
)  # fmt: skip
def test_only_plain_settings_are_shown(name, value, is_shown):
    assert shown(name, value) == (value if is_shown else HIDDEN)


def test_a_password_in_a_url_is_cut_out_of_a_message():
    assert redact("no postgres://me:hunter22@db/x", {}) == "no postgres://(hidden)@db/x"
