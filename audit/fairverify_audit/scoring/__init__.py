"""From stored raw values to scores. Nothing here needs a model, or torch."""
