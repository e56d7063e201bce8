"""The explorer, in a browser and as files."""
