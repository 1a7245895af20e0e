"""Links to other machines: finding them, pairing with them, and carrying the exchange of entries."""
