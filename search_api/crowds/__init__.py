"""From the traces of many workers, some of them careless, to one mask for each object."""
