"""The one preview engine: a cluster before and after a change, in; what that does to its agents, out."""
