"""Where a command's work runs: on one device, on several cards, or in a cluster's jobs.

The command's own process chooses the work, builds every commit and stores every result. It cuts the work into tasks,
and an executor does each task in a slot, which has one device.
"""
