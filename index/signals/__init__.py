"""What is known about a hit apart from its text. Each module here, found by its presence, defines

    def adjust(index: Index, request: Request, hits: list[Hit]) -> None

It sees all the leading hits before they are sorted and cut. It may multiply `score`, which is positive,
append to `marks`, and add or remove hits.
"""
