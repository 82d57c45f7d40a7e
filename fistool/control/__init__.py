"""Closing the loop of a controller around a plant. The controller itself is in model/controller.py."""
