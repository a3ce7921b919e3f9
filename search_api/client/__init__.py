"""What the Python API in `resight/` runs on: one contract, kept for a folder and for a server."""
