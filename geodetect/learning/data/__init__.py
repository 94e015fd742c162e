"""Labelled images, and which of them a training sample is drawn from."""
