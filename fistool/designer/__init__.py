"""The designer in the browser. `session` holds the work and knows nothing of the web; `page` and the tabs show it."""
