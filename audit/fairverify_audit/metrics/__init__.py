"""The raw values of the 21 metrics."""
