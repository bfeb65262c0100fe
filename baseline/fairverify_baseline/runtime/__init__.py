"""Devices, checkpoints, pickled weights and the cache of crops. The audit uses them too."""
