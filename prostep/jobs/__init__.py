"""Long jobs: one row for each item, written as it is finished, so that a stopped job resumes."""
