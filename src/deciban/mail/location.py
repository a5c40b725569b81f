"""Where the user's model of mail is kept."""

import os
from pathlib import Path


def model_path(given: str | None) -> Path:
    if chosen := given or os.environ.get("DECIBAN_MAIL_MODEL"):
        return Path(chosen).expanduser()  # Sieve and `--model=~/x` have no shell to do that.
    from platformdirs import user_data_path

    return user_data_path("deciban", appauthor=False) / "mail.deciban"
