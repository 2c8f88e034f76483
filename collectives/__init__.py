"""Barrier, broadcast, collect, all-to-all, reductions and scans, on any team."""
