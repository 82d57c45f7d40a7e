"""Fuzzy controllers of the PID kind: closing the loop around a plant, tuning them, and writing them out."""
