"""Photographs and video, decoded as a viewer shows them."""
