"""Four operators written in Python. Importing this package registers them with MXNet.

Each function here makes a symbol. `mx.nd.Custom(..., op_type=NAME)` works too, under the same names.
"""

from .constant import constant
from .log_sum_exp import log_sum_exp
from .spatial_dropout import spatial_dropout
from .weighted_logistic_regression import weighted_logistic_regression

__all__ = ["constant", "log_sum_exp", "spatial_dropout", "weighted_logistic_regression"]
