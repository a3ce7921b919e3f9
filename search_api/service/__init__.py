"""An open collection: searching it, the images that users upload, and its pictures and video."""
