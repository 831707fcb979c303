"""Fixed cameras: their frames, their clocks, the sun and the weather."""

from .cameras import Camera
from .placing import place_frames
from .sunrise import load_sunrise_sunset, sun_table
from .temperature import load_temperature

__all__ = ["Camera", "load_sunrise_sunset", "load_temperature", "place_frames", "sun_table"]
