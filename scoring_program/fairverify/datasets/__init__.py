"""From the field's files to annotations and references. It is not in the platform's bundle."""
