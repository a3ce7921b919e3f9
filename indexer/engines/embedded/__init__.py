"""The default engine: memory-mapped files in the collection, and no server."""
