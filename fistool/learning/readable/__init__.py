"""`learn`: a few short rules in plain words."""
