"""Reads the stored summaries of agents, and the record of coverage, across clusters."""
