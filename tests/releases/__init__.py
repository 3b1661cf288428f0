"""What each release left in its table and its queue, and the test that later code carries it on."""
