"""What a path or address means: files, deliveries, lists of scenes, STAC, arrays in memory."""
