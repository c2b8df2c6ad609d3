"""Hold argv[1] blocks of 32 MiB in a joblib worker."""

import sys

from joblib import Parallel, delayed


def hold_blocks(block_count):
    return len([b"x" * 2**25 for _ in range(block_count)])


Parallel(n_jobs=2)([delayed(hold_blocks)(int(sys.argv[1]))])
