"""The typed results, which hold figures and no arrays. `encoding.to_json` gives their JSON."""
