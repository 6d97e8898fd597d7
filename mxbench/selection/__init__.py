"""Finding the benchmarks, and choosing the cases that a command is to run."""
