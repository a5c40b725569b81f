"""How far AutoBayes' answers about one row may trail a stream in which rows are asked and learned in turn.

Its bins, smoothing and weights all follow its counts, and working them out takes as long as a hundred
answers. So in a long such stream it is done only when the rows that an answer would lack begin to matter.
"""

_EXACT_ROUNDS = 8  # So that someone who corrects a few rows by hand sees each one take effect.
_SHARE_OF_ROUNDS, _SHARE_OF_MODEL, _MOST_ROWS = 1 / 2, 1 / 8, 512


class Lag:
    """It goes by calls and not by the clock, so the same calls always get the same answers."""

    def __init__(self) -> None:
        self._n_rounds = 0  # Questions that came after new rows.
        self.caught_up(0.0)

    def caught_up(self, model_count: float) -> None:
        """With a model that holds this much."""
        self._most_count = _SHARE_OF_MODEL * model_count
        self._count, self.n_rows, self._n_questions = 0.0, 0, 0

    def may_grow(self, counts: list[float], n_ahead: int) -> bool:
        """Whether one more answer may go without the rows that it lacks, and new ones of these counts.

        Where catching up is cheap now, `n_ahead` is how many more rows will come before it is so again.
        """
        self._n_rounds += bool(counts)
        self._count += sum(counts)
        self.n_rows += len(counts)
        self._n_questions += 1  # Or a last row might never take effect.
        growth = 1 + n_ahead / self.n_rows if 2 * self.n_rows >= n_ahead else 1
        most_rows = min(_SHARE_OF_ROUNDS * (self._n_rounds - _EXACT_ROUNDS), _MOST_ROWS)
        n_calls = max(self.n_rows, self._n_questions)
        return growth * n_calls <= most_rows and growth * self._count <= self._most_count
