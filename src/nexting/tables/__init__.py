"""Lines of text, read as typed frames."""
