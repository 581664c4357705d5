"""Corrections to the learner's state: operator edits and message deletions."""
