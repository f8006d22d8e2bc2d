"""Saving and loading. docs/state.md describes the file.

Loading takes three steps: bytes to a plain tree, migrations on the tree, and then objects.
"""

from nexting.state.codec import VERSION
from nexting.state.files import replace_file
from nexting.state.objects import Saveable, Settings, load
from nexting.state.shapes import array, require_shape

__all__ = ["VERSION", "Saveable", "Settings", "array", "load", "replace_file", "require_shape"]
