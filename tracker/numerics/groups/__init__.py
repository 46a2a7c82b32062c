"""Finding groups in a sample by other means than k-means, and handing them back to k-means."""
