"""One agent across many clusters: pure functions over small summaries of each."""
