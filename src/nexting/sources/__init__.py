"""Files and pipes as lines, with the place reached in each."""
