"""How well a system answers rows whose targets are known."""
