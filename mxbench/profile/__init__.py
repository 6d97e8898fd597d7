"""Where a step's time goes, by the frameworks' own profilers and by Python's tracing hook."""
