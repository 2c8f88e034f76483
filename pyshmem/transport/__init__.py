"""Routes that carry one-sided operations: between nodes, and late on purpose."""
