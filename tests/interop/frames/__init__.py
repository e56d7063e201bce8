"""Trajectory formats, and reading and selecting frames."""
