"""Cluster API MachineDeployments and MachinePools."""
