"""A section of an instruction file is an item, and is searched like a session."""

from index.projection import Projection

DOCUMENT = "document"

PROJECTION = Projection("", searchable={DOCUMENT: 1.0})
