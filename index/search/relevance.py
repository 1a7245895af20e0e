from tantivy import Query

from index.search.matching import in_any_form
from index.search.query import Question
from index.text import any_of


def some_words(question: Question) -> Query:
    return any_of(map(in_any_form, question.telling))
