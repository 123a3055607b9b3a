"""The evidence for an auditor, in each of its formats."""
