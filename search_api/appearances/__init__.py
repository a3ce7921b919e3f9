"""Every appearance of an object: when it starts and ends, where it is in each frame, and how sure that is."""
