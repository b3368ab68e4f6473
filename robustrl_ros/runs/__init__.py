"""One run of a scenario, from the checks before it to the report after it."""
