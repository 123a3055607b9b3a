"""Google Kubernetes Engine node pools."""
