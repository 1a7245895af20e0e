"""Search: from the words of a query to ranked hits."""
