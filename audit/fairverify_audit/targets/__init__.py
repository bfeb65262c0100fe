"""The models under audit, as the metrics see them."""
