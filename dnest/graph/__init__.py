"""The task graph: building it, auditing it, rewriting it, and what its nodes run."""
