"""The networks, their published weights, and running them on crops."""
