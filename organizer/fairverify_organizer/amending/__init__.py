"""Correcting the labels of a challenge that is under way."""
