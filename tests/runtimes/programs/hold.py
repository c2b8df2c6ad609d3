"""Hold argv[1] blocks of 32 MiB."""

import sys

blocks = [b"x" * 2**25 for _ in range(int(sys.argv[1]))]
