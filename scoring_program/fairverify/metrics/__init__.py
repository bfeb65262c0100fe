"""From arrays to AUC, causal bias and error rates. Nothing here reads, writes or prints."""
