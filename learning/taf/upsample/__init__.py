"""From the solver's size back to the photographs'."""
