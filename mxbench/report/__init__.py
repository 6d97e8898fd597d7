"""The dashboard, built from results/, and from git where that is at hand."""
