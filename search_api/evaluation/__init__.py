"""Topics, runs and judgements, and the comparison of methods on them."""
