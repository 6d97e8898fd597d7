"""The instrument and the command line. See docs/reference.md for what is public."""
