"""Files and pipes as lines: following them, merging them, and knowing which rows are new."""
