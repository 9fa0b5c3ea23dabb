"""Reports: single HTML files that work offline and run no script."""
