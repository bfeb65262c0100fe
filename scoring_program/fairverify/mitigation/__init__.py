"""Lowering a model's bias from its embeddings alone. It is not in the platform's bundle."""
