"""Methods that need no derivatives: they try a generation of candidates at a time."""
