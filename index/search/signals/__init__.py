"""Signals adjust hits by what is known about them apart from their text. `index.search.engine.SIGNALS` lists them.

Each module here defines

    def adjust(view: IndexView, request: Request, hits: list[Hit]) -> None

It sees all the best hits before they are sorted and cut. It may multiply `score`, which is positive,
append to `marks`, and add or remove hits.
"""
