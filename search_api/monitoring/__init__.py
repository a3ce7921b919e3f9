"""Watching sources, checking what arrives for the standing topics, and delivering the alerts."""
