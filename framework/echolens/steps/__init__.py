"""The shipped steps: a package each, with its options, function, result, tables, charts and scores."""
