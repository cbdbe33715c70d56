"""Convert an exception to a one-line message."""

import errno
import os
import re

STORAGE_ERROR_NUMBERS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def format_error(error: BaseException) -> str:
    """Return the cause of `error` on one line."""
    if error_number := _find_storage_error_number(error):
        return f"Cannot write OUT: {os.strerror(error_number)}. Free disk space, or pass an OUT on another file system."
    # str(KeyError) is the repr of the message.
    message = str(error.args[0]) if isinstance(error, KeyError) and error.args else str(error)
    return " ".join(message.split()) or type(error).__name__


def _find_storage_error_number(error: BaseException | None) -> int | None:
    """Search the exception chain. HDF5 reports errno in the message of various exception types."""
    while error is not None:
        match = re.search(r"errno = (\d+)", str(error))
        error_number = int(match[1]) if match else getattr(error, "errno", None)
        if error_number in STORAGE_ERROR_NUMBERS:
            return error_number
        error = error.__context__
    return None
