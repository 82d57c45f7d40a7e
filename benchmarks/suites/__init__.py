"""One module a subject, each with a `run()` that prints its rows."""
