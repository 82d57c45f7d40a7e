"""Making a system from data: grids, clusters and `fit`."""
