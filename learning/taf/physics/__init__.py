"""Image formation: blur kernels and the layered camera. It knows no solver."""
