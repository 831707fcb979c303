"""Fixed cameras: their frames, their clocks, the sun and the weather."""
