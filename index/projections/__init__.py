"""One module for each group of tables, found by its presence here."""
