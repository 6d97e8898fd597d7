"""The dashboard, built from results/ alone."""
