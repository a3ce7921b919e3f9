"""A collection's truth: immutable files, written atomically. docs/collection.md describes the format."""
