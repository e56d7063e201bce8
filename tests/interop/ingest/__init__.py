"""Jobs, the MPI library, and the store that they write."""
