"""What the drivers of all meters share, ours and plug-ins alike."""
