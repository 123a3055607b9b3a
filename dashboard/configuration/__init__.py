"""Settings as a YAML file: `everynode apply` and `everynode export`."""
