"""Devices and checkpoints, which the audit uses too."""
