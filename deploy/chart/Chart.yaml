apiVersion: v2
name: everynode
description: Is every agent running on every Kubernetes node, and if not, why not?
version: 0.1.0
appVersion: "0.1.0"
