"""Training: samples from labelled images, the losses, the one loop and calibration. Needs the `torch` extra."""
