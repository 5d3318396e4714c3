"""`python -m plumbfit`."""

import sys

from plumbfit.cli import main

if __name__ == "__main__":
    sys.exit(main())
