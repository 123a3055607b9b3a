"""Karpenter NodePools, which EKS Auto Mode and AKS auto-provisioning use too."""
