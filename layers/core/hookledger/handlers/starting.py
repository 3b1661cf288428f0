"""A function imports this before anything else.

What its imports make lasts as long as the process, so it is a waste for the collector to go through it.
"""

import gc

gc.set_threshold(1_000_000)  # until `environment.services` has run
