"""`evaluate` and `compare`: measuring systems, and choosing among them."""
