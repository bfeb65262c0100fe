"""`tests/scorer/test_library.py` imports the simulated vectors under this name."""

from samples import simulated_vectors as simulated_vectors
