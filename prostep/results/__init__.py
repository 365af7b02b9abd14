"""`Result`, and the outline and HTML that every view of one shares."""
