"""The program that parses a PDF for `pdf.py`. It prints one line of JSON for each thing it learns.

It imports nothing of ours, so that it starts quickly.
"""

import json
import logging
import re
import resource
import sys
import unicodedata
import warnings
from contextlib import suppress
from typing import Any

_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# Typesetters join letters such as f and i. Copied into code or a search, those match nothing.
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}


def _say(**what: object) -> None:
    print(json.dumps(what), flush=True)


def _limit(kind: int, most: int) -> None:
    with suppress(ValueError):  # the limit is lower already, or macOS has none of this kind
        resource.setrlimit(kind, (most, most))


def _parse(job: dict[str, Any]) -> str:
    """Print the pages. Returns why it stopped early, if it did."""
    from pypdf import PdfReader
    from pypdf.errors import LimitReachedError

    with open(job["descriptor"], "rb") as file:
        try:
            reader = PdfReader(file)
            # Many are encrypted only against changes, and open with the empty password.
            if reader.is_encrypted and not reader.decrypt(""):
                return "encrypted"
            total = len(reader.pages)
        except (MemoryError, LimitReachedError):
            return "memory"
        except NotImplementedError:  # for a certificate, or by some vendor's own scheme
            return "encrypted"
        except Exception:  # pypdf raises all kinds on damaged input
            return "broken"
        first = max(job["offset"] + total + 1 if job["offset"] < 0 else job["offset"], 1)
        _say(total=total, first=first)
        for number in range(first, min(first + job["pages"], total + 1)):
            skip = job["skip"] if number == first else 0
            try:
                text = reader.pages[number - 1].extract_text()
            except (MemoryError, LimitReachedError):
                return "memory"
            except Exception:
                _say(text=None)
                continue
            text = _UNPRINTABLE.sub("\ufffd", "\n".join(text.strip().splitlines()))
            text = text.translate(_LIGATURES)
            if skip and skip >= len(text):
                return "column"
            _say(text=text[skip : skip + job["characters"]])
    return ""


def main() -> None:
    job = json.loads(sys.argv[1])
    _limit(resource.RLIMIT_AS, job["memory"])
    _limit(resource.RLIMIT_CPU, job["seconds"])
    _limit(resource.RLIMIT_CORE, 0)
    sys.path += job["packages"]
    # Nobody reads its standard error, and a damaged file could fill that pipe.
    logging.disable()
    warnings.simplefilter("ignore")
    _say(end=_parse(job))


if __name__ == "__main__":
    main()
