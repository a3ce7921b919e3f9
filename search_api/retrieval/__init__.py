"""From a question to its hits.

    question ─► shortlist/ ─► scoring/ ─► fusion/ ─► feedback/ ─► hits/

A mode in `modes/` says which shortlists and scores it uses, `search.py` runs the stages, and `settings.py` holds every
number that they were tuned with.
"""
