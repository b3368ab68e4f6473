"""`robustrl sweep`: policies, by shifts, by severities, by defenses."""
