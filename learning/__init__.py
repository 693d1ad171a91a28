"""Models, fitting, training and metrics, in torch."""
