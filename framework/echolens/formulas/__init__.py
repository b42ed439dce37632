"""What a system states as text and numbers: formulas, unknowns, tables, events and switching times."""
