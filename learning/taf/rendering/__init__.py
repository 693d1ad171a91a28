"""Blurring a fitted scene at full size."""
