"""Stored rows, arranged for a page. Each display is bounded, however large the cluster."""
