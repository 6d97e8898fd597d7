"""The types and helpers that every other package uses. Nothing here imports another of our packages."""
