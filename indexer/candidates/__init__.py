"""Object candidates: ranked masks that may each be an object, from a region hierarchy or from SAM."""
