"""Appearances in the forms that people hand on: tables, captions, edit lists, clips and a report."""
