"""Values that every other part of `search_api` shares: boxes, masks, images and the shapes of JSON."""
