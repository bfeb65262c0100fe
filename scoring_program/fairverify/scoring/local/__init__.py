"""What runs on the user's machine alone: `score`, `validate`, `pack` and the full report."""
