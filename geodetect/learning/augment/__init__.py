"""Data augmentation: geometry, radiometry and copy-paste."""
