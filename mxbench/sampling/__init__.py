"""Measuring a case from outside the processes that run it. Nothing here knows a particular workload."""
