"""How well fits predict real frames."""
