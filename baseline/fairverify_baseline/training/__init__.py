"""Sampling pairs, augmenting them, the losses and the loop."""
