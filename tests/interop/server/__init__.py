"""HTTP, access, limits, the command line and the sample caches."""
