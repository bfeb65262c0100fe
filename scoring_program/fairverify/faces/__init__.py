"""From photos to vectors, with no need of torch. It is not in the platform's bundle."""
