"""How well a requirement was met over time: what is noted at each change, and how it adds up."""
