"""The further indexes that the papers' methods need. Each is built on first use, and goes with the main index."""
