"""The size of file that is read. docs/files.md states these."""

MB = 2**20

MOST_ROW_BYTES = 128 * MB  # One row of a table, or one document.
MOST_JSON_DEPTH = 32
MOST_WHOLE_BYTES = 1024 * MB  # A JSON document or an unpacked workbook: neither can be read in pieces.
MOST_SHEET_CELLS = 50_000_000
# A compressed file may unpack to either of these, whichever is more. Real tables pack about 5 to 50 times.
FREELY_UNPACKED_BYTES = 256 * MB
MOST_PACKING = 250
