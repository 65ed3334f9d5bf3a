"""From an encoder to answers: a head, its calibration, novelty, and the model file. It names no method."""
