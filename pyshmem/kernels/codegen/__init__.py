"""Writes each kernel as LLVM vector code, and has Numba compile it. Imported on the first use of a kernel."""
