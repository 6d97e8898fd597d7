"""Stored results as series along git's branches, and the changes in them."""
