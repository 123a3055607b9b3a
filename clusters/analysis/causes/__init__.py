"""Names why a DaemonSet is broken. Each module reads one kind of evidence, and `explaining` joins them."""
