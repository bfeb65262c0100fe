"""Who is in each image, and in which group; and the labels that may be wrong."""
