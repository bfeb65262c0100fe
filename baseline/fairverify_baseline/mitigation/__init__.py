"""Lowering a model's bias after training, from its embeddings alone. It needs no torch."""
