"""From photos to aligned crops: detecting, aligning and caching."""
