"""Checks a pull request: reads manifests and Terraform plans, and previews them on each cluster."""
