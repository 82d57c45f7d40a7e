"""Handing systems to other programs, and taking them in, where that needs the engine."""
