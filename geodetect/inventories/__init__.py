"""Scans any number of scenes into one result. The plural leaves the name `geodetect.inventory` to the function."""
