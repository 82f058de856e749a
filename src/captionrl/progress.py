"""Progress and time left, as a bar on a terminal and as occasional lines in a log."""

import sys
from typing import Any

from tqdm import tqdm


def progress(description: str, **options: Any) -> tqdm:
    if sys.stderr.isatty():
        return tqdm(desc=description, leave=False, dynamic_ncols=True, **options)
    line = "{desc}: {percentage:.0f}% ({n_fmt}/{total_fmt}), {elapsed} so far, {remaining} left{postfix}\n"
    return tqdm(desc=description, mininterval=30, maxinterval=300, delay=10, smoothing=0, bar_format=line, **options)
