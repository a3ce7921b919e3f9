"""Retrieval: examples in, hits out. `modes.MODES` lists the methods."""
