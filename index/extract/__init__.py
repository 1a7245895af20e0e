"""Finding structure in text: commands, errors, names and sentences."""
