"""Reduces the logs of failing pods to the few masked lines that an Observation keeps."""
