"""Tensors, the files that hold them, and the Hub mirror."""
