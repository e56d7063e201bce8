"""What a new user meets: the package, the demo, and the commands in the docs."""
