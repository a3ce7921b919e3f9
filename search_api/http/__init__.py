"""The HTTP interface. Routes parse, call the service and serialise."""
