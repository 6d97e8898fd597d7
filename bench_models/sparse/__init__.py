"""Sparse linear classification: CSR batches against a row_sparse weight, alone or on a parameter server."""
