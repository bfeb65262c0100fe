"""What all the packages share: a kit's paths, text, photos, zips, outputs and the terminal."""
