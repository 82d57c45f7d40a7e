"""The designer in the browser. `state` and `session` hold the work and know nothing of the web; `web` shows it."""
