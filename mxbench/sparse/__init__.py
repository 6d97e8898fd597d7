"""Training on a user's LibSVM file."""
