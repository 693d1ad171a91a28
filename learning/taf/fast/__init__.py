"""The fast solver: a cost volume, its networks, and deconvolution."""
