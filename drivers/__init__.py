"""Everything that touches instruments, drives and other programs. Internal."""

import gc

# Every process of ours comes here early. Imports make many objects, and no garbage to look for.
gc.set_threshold(50_000, 10, 10)
