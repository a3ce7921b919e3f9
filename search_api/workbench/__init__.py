"""People's work: topics, judgements, Click'n'Cut tasks and Ask'nSeek games, and the ways to take it out."""
