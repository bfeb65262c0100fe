"""From scores to how sure we are of them. People, not pairs, are the sample."""
