"""Holding the instrument against truths that do not come from it."""
