"""Making the fast solver's networks."""
