"""What `run` measures, and how."""
