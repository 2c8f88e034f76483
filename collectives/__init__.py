"""Collectives that work directly on the members' symmetric arrays."""
