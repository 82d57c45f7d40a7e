"""A system as a bounded vector, of which every value is a system that still means what it says."""
