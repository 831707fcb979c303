"""Model files: safetensors arrays, and JSON that says how known classes hold them."""

from .files import FORMAT_VERSION, is_model_file, load, save

__all__ = ["FORMAT_VERSION", "is_model_file", "load", "save"]
