"""What the Python interface returns: a typed result, with the ways to show it and keep it."""
