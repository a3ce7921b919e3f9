"""Cutting an object out with a few clicks or a box."""
