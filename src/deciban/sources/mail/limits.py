"""How much of a message is read for evidence. docs/mail.md states these. `filter` copies all of it."""

MOST_BODY_BYTES = 2**20
# Enough for that body even with CRLF line ends, so that they don't move the cut.
MOST_MESSAGE_BYTES = 3 * MOST_BODY_BYTES
MOST_HEADERS = 200  # Of those that are wanted.
MOST_PARTS = 100  # And so the deepest nesting.
MOST_TEXT_BYTES = 2**18  # Of all the text and HTML parts together, decoded.
MOST_TAGS = 4000  # In one HTML part. Parsing is quadratic in their nesting.
MOST_ENCODED_WORDS = 500  # Decoding is quadratic in unclosed ones.
