"""What `robustrl check` tests beyond a scenario's own form: a policy's inputs, and plug-ins."""
