"""The same jobs by other packages. None imports echolens, and some also run as `python -m` on a CSV file."""
