"""Relevance feedback: the frames that a user has judged re-rank the rest, and bring in frames that were missed."""
