"""From files to checked arrays, and atomic outputs."""
