"""One module for each kind of still image that needs more than Pillow gives."""
