"""What is extracted from a frame, once, and stored raw. Each extractor is a versioned family."""
