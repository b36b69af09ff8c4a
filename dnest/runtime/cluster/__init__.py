"""Starting clusters, keeping them up, and running tasks on their workers."""
