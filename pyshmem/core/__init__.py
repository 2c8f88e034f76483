"""Compiled primitives: translate, copy, atomics, wait and exchange. Host and device calls both end here."""
