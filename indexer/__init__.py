"""What builds and keeps a collection."""
