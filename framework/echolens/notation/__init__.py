"""How people and instruments write numbers, dates and clock times."""
