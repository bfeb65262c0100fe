"""Devices, and finding and reading the files of models. The audit uses them too."""
