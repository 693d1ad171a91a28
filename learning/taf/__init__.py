"""Depth, all-in-focus radiance and the camera from a TAF stack, and any other picture from those.

`physics` is the image formation model and knows no solver. `fit`, `render` and `evaluate` are the
entry points, and `config` holds their settings without loading torch.
"""
