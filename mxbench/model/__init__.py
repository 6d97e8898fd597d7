"""A user's checkpoint as a suite: from the command line, or registered in models.toml."""
