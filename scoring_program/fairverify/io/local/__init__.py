"""Readers that the platform never needs: a user's own tables, YAML, and unpacking a zip."""
