"""Fixed feature maps, and online scaling."""
