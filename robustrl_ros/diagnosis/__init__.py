"""Why an episode failed, from its signals and those of a nominal one."""
