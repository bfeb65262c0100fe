"""From a data set's files to labelled images with a split."""
