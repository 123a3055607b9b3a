"""Amazon EKS managed node groups."""
