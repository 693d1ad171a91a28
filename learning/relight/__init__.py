"""Relighting from a few photographs under learned patterns."""
