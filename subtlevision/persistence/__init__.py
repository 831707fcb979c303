"""Model files: safetensors arrays, and JSON that says how known classes hold them."""

from .files import FORMAT_VERSION, check_classes, is_model_file, load, save

__all__ = ["FORMAT_VERSION", "check_classes", "is_model_file", "load", "save"]
