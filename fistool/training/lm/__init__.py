"""The default method, "lm": Levenberg-Marquardt steps that are held near the starting system."""
