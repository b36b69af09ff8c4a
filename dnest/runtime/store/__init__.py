"""A folder that records a run as it goes, so that running again resumes."""
