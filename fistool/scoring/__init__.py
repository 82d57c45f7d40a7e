"""Scores, each input's importance, and the tables in which results are written."""
