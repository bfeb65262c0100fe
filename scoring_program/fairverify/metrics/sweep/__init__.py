"""Every pair of a set of images, scored without a list."""
