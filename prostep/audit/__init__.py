"""Results as people read them: a page, a notebook cell, and the order in which steps are put up for review."""
