"""Downloads files of a model and prints their folder.

Usage: download.py MODEL REVISION FILE...
"""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download


def main() -> None:
    model, revision, *names = sys.argv[1:]
    try:
        paths = [hf_hub_download(model, name, revision=revision) for name in names]
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        raise SystemExit(str(error)) from error
    print(Path(paths[0]).parent)


if __name__ == "__main__":
    main()
