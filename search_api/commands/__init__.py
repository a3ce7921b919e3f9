"""The commands of `resight`. Each parses its arguments, calls the code that does the work, and prints.

A command imports that code only when it runs, so that `--help` and `status` start at once.
"""
