"""Reading and writing the results folder."""
