"""Programs in integers: their steps, the pass that makes them, and the calls that run them."""
