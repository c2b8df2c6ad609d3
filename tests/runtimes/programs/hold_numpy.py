"""Hold argv[1] arrays of 32 MiB."""

import sys

import numpy as np

blocks = [np.ones(2**22) for _ in range(int(sys.argv[1]))]
