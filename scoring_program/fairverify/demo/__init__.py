"""The simulator, and the generator of the demo's data."""
