"""The released names of the modules that are now in `clusters.pools.providers.azure`."""
