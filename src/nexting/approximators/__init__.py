"""Functions of the inputs whose weights any rule can train."""
