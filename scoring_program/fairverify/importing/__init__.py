"""From the field's files to references and embeddings; and `split`."""
