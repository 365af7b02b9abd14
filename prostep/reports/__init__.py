"""HTML pages, plots and terminal output."""
