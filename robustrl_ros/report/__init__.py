"""Tables and pages, from results on disk alone."""
