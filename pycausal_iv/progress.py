"""Progress on standard error."""

from typing import Any

from tqdm.auto import tqdm

QUIET_SECONDS = 2.0


def progress_bar(show: bool | None, text: str, **layout: Any) -> tqdm:
    """With `show` left as None, the bar appears only if the work turns out to be slow."""
    delay = 0 if show else QUIET_SECONDS
    return tqdm(
        desc=text, disable=show is False, delay=delay, mininterval=0.5, leave=False, **layout
    )
