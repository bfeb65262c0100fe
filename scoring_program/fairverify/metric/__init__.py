"""From arrays to scores. Nothing here reads, writes or prints."""
