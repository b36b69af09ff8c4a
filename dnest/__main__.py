"""`python -m dnest` is the command `dnest`."""

import sys

from dnest.cli import main

if __name__ == "__main__":
    sys.exit(main())
