"""The second stage: each kind of feature gives every frame on the shortlist a score."""
