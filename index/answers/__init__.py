"""Answers about the work itself, made by rule from the log and from the records of files, commands and errors."""
