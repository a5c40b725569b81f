"""Choosing the term for a column that is a bag."""

from dataclasses import replace

from deciban.columns.column import Column
from deciban.columns.kinds import Kind
from deciban.terms.text.base import BagTerm
from deciban.terms.text.featured import WeighedText
from deciban.terms.text.options import Text
from deciban.terms.text.textbook import (
    Bernoulli,
    Complement,
    ComplementBlock,
    Multinomial,
    MultinomialBlock,
)

BAG_TERMS = (Multinomial, Complement, Bernoulli, MultinomialBlock, ComplementBlock, WeighedText)

_TEXTBOOK: dict[str, type[BagTerm]] = {"complement": Complement, "bernoulli": Bernoulli}
# Characters. Runs of characters cut mean log loss by 4% on messages, tweets and short reviews. On long
# documents they gain little, and would take most of the time.
_SHORT_TEXT = 300


def choose_bag(options: Text, column: Column, kind: Kind, weighed: bool) -> BagTerm:
    """`column` is the first batch that isn't blank. It settles only what `options` leave open."""
    names = [column.name]
    if kind == "number":
        return ComplementBlock(names) if options.family == "complement" else MultinomialBlock(names)
    if not weighed:
        term = _TEXTBOOK.get(options.family, Multinomial)
        if kind == "counts":
            return term(names, width=column.values.shape[1])
        return term(names, _settled(options, words=1, characters=0).spec())
    if kind == "counts":
        return WeighedText(names, width=column.values.shape[1])
    if column.storage == "tokens":
        return WeighedText(names, _settled(options, words=1, characters=0).spec())
    short = options.char_ngrams is None and not options.tagged and _is_short(column)
    return WeighedText(names, _settled(options, words=2, characters=4 * short).spec(), ordered=True)


def _settled(options: Text, words: int, characters: int) -> Text:
    return replace(
        options,
        family="text",  # The term's class tells the family.
        word_ngrams=words if options.word_ngrams is None else options.word_ngrams,
        char_ngrams=characters if options.char_ngrams is None else options.char_ngrams,
    )


def _is_short(column: Column) -> bool:
    """Each different text counts once, so that a row's weight is the same as its copies."""
    texts = {text for text in column.texts() if isinstance(text, str) and text}
    return sum(map(len, texts)) < _SHORT_TEXT * len(texts)
