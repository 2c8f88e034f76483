"""``python -m pyshmem`` is the ``pyshmem`` command."""

import sys

from pyshmem.launch.cli import main

if __name__ == "__main__":
    sys.exit(main())
