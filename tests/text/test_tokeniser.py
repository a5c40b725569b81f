"""The tokeniser, against a plain regular expression."""

import random
import unicodedata
from collections import Counter

import numpy as np
import pytest
import regex

from deciban import DecibanError, Text
from deciban.columns.tokens.bags import read_bags, read_grams
from deciban.columns.tokens.grams import Tokenisation
from deciban.columns.tokens.lexicon import Lexicon, composed
from deciban.columns.tokens.words import split_words
from deciban.runtime.threads import set_threads

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}&&\p{L}]"
LETTER = rf"[[\p{{L}}\p{{N}}_]--{UNSPACED}]"
MARKS = r"[\p{M}\p{Emoji_Modifier}]*"
SYMBOL = rf"[\p{{So}}\p{{Sc}}--\p{{Regional_Indicator}}]{MARKS}"
RUN = rf"(?:{LETTER}{MARKS})+"
OTHERS = rf"{UNSPACED}{MARKS}|\p{{Regional_Indicator}}{{1,2}}|{SYMBOL}(?:\u200d{SYMBOL})*"
WORDS = regex.compile(rf"{RUN}(?:[.'@]{RUN})*|{OTHERS}", regex.V1)
WORDS_AND_PUNCTUATION = regex.compile(rf"{RUN}|{OTHERS}|[\p{{P}}\p{{S}}]", regex.V1)

ALPHABET = [
    *"abcXYZ019_    \t\n\0.'@,-!$+:",
    *"éÉßẞñŒﬁΣςЖжשمی४’…，Ａ½€한국어免费のガカ",
    *["e\u0301", "e\u0323\u0302", "e\u0302\u0323", "ệ", "कि", "च्छी", "ดี", "\xad", "\xa0", "\ud800"],
    *["😀", "👍🏽", "❤\ufe0f", "👩\u200d💻", "🇫🇷"],
]


def reference(text, pattern):
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return pattern.findall(regex.sub("[\xad\ufe0f]", "", folded).replace("’", "'"))


def words_of(documents, **options):
    text, starts, ends, indptr = split_words(documents, **options)
    words = Lexicon.cut_from(text, starts, ends - starts).strings()
    return [words[indptr[i] : indptr[i + 1]] for i in range(len(documents))]


def bags_of(documents, cut):
    bags = read_bags(documents, cut, spelled=True)
    words = list(map(composed, bags.lexicon.strings()))
    rows = [bags.take(slice(i, i + 1)) for i in range(len(documents))]
    return [
        dict(zip([words[token] for token in row.tokens], row.amounts.tolist(), strict=True)) for row in rows
    ]


@pytest.mark.usefixtures("both_modes")
@pytest.mark.parametrize("punctuation", [False, True])
def test_generated_strings_match_the_reference(punctuation):
    rng = random.Random(0)
    documents = ["".join(rng.choices(ALPHABET, k=rng.randrange(25))) for _ in range(1500)]
    documents += ["".join(rng.choices("aB .'@-$\n", k=rng.randrange(25))) for _ in range(500)]
    pattern = WORDS_AND_PUNCTUATION if punctuation else WORDS
    for document, words in zip(documents, words_of(documents, punctuation=punctuation), strict=True):
        assert words == reference(document, pattern), ascii(document)


@pytest.mark.usefixtures("compiled")
def test_every_character_reads_the_same_composed_and_decomposed():
    characters = [chr(code) for code in range(0x30000) if unicodedata.decomposition(chr(code))]
    forms = [[unicodedata.normalize(form, f"a{c}b") for c in characters] for form in ("NFC", "NFD")]
    assert words_of(forms[0], punctuation=True) == words_of(forms[1], punctuation=True)


@pytest.mark.usefixtures("both_modes")
@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("किताब अच्छी है", ["किताब", "अच्छी", "है"]),
        ("Straße STRASSE İzmir", ["strasse", "izmir"]),
        ("Don’t mail Bob@Example.com.", ["don't", "mail", "bob@example.com"]),
        ("https://www.example.com/buy?x=1", ["https", "www.example.com", "buy", "x", "1"]),
        ("免费奖 ok", ["免", "费", "奖", "ok", "免费", "费奖"]),
        ("한국어 좋아", ["한국어", "좋아"]),
        ("hi👩\u200d💻🇫🇷🇩🇪", ["hi", "👩\u200d💻", "🇫🇷", "🇩🇪"]),
        ("via\u200cg\xadra a\0b\ud800c", ["viagra", "a", "b", "c"]),
    ],
)
def test_known_tokens(text, tokens):
    assert list(bags_of([text], Tokenisation())[0]) == tokens


@pytest.mark.usefixtures("both_modes")
def test_with_punctuation_an_address_counts_whole_and_in_parts():
    (bag,) = bags_of(["a@my-host.com!"], Tokenisation(punctuation=True))
    assert list(bag) == ["a", "@", "my", "-", "host", ".", "com", "!", "a@my-host.com"]


@pytest.mark.usefixtures("both_modes")
def test_n_grams_stay_inside_their_document():
    assert bags_of(["A,  b a b", None, "c"], Tokenisation(words=(2, 2))) == [{"a b": 2, "b a": 1}, {}, {}]
    assert bags_of(["Жa b", "", "c"], Tokenisation((0, 0), (3, 3))) == [
        {" жa": 1, "жa ": 1, "a b": 1, " b ": 1},
        {},
        {" c ": 1},
    ]


@pytest.mark.usefixtures("both_modes")
def test_tagged_lines():
    documents = ["Subject:Win cash\nno tag: here\nTo:", "to:bob"]
    assert words_of(documents, tagged=True) == [
        ["subject:win", "subject:cash", "no", "tag", "here"],
        ["to:bob"],
    ]


@pytest.mark.usefixtures("both_modes")
def test_text_that_grows_when_folded():
    assert words_of(["\ufdfa " * 100]) == [reference("\ufdfa", WORDS) * 100]
    assert words_of(["x" * 40 + ":" + "a " * 200], tagged=True) == [["x" * 40 + ":a"] * 200]
    assert words_of(["a" + "\u0301\u0323" * 500 + " b"])[0][1] == "b"


@pytest.mark.usefixtures("both_modes")
def test_keys_never_change():
    """Model files hold them."""
    keys = read_grams(["Cash überweisungsträger"], Tokenisation(words=(1, 2))).keys
    assert keys.tolist() == [4287570918902689956, 16828607114020436580, 8201658305054165325]


@pytest.mark.usefixtures("compiled")
def test_long_words_that_start_alike_are_told_apart():
    bags = read_bags(["a" * 10**6 + "x", "a" * 10**6 + "y"], Tokenisation(), spelled=True)
    assert bags.lexicon.strings() == ["a" * 200] * 2


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("threads", [1, 3])
def test_a_large_vocabulary_is_counted_exactly(threads):
    rng = np.random.default_rng(0)
    documents = [" ".join(f"{'long' * 5}{n}" for n in rng.zipf(1.05, 500)) for _ in range(300)]
    set_threads(threads)
    try:
        bags = bags_of(documents, Tokenisation())
    finally:
        set_threads(None)
    assert [list(bag.items()) for bag in bags] == [list(Counter(text.split()).items()) for text in documents]


@pytest.mark.parametrize(
    "options",
    [
        {"family": "gaussian"},
        {"word_ngrams": 0},
        {"word_ngrams": (2, 1)},
        {"word_ngrams": -1},
        {"char_ngrams": 99},
        {"char_ngrams": "3"},
        {"max_vocabulary": 0},
        {"max_vocabulary": 1.5},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(DecibanError, match=next(iter(options))):
        Text(**options)
