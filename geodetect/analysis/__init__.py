"""Questions about scenes and finished results: what they hold, what changed, how accurate they are."""
