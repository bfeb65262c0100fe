"""How sure the figures are, and what follows. People, not pairs, are the sample."""
