"""From sources to a search index: walk, decode, extract, publish."""
