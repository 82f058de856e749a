"""Downloads, data set readers, splits and the vocabulary."""
