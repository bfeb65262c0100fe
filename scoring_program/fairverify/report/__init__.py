"""One document model, its three renderers, and shared wording. It decides nothing."""
