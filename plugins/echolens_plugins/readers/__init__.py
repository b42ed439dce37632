"""A reader for each file format. All are loaded for every file, so each imports its library only to read."""
