"""Settling a text column's options from its first values."""

from dataclasses import replace

from deciban.columns.column import CodedColumn, Column
from deciban.tallies.base import State
from deciban.terms.text.options import Text

# Characters. Runs of characters cut mean log loss by 4% on messages, tweets and short reviews. On long
# documents they gain little, and would take most of the time.
_SHORT_TEXT = 300


def bag_spec(term: str, options: Text, column: Column) -> State:
    """The arguments of a term, by its saved name, over a text column or a sparse matrix."""
    spec: State = {"markers": True} if term == "text" else {}
    if column.storage == "counts":
        return spec | {"width": column.values.shape[1]}
    if term != "text" or column.storage == "tokens":
        return spec | {"options": _settled(options, words=1, characters=0).spec()}
    short = options.char_ngrams is None and not options.tagged and _is_short(column)
    return spec | {"options": _settled(options, words=2, characters=4 * short).spec(), "ordered": True}


def _settled(options: Text, words: int, characters: int) -> Text:
    return replace(
        options,
        family="text",  # The term's class tells the family.
        word_ngrams=words if options.word_ngrams is None else options.word_ngrams,
        char_ngrams=characters if options.char_ngrams is None else options.char_ngrams,
    )


def _is_short(column: Column) -> bool:
    """Each different text counts once, so that weighting a row and repeating it agree."""
    values = column.distinct()[1] if isinstance(column, CodedColumn) else column.texts()
    texts = set(filter(str.__instancecheck__, values)) - {""}
    return sum(map(len, texts)) < _SHORT_TEXT * len(texts)  # type: ignore[arg-type]
