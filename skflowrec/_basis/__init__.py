"""Compress snapshots to coordinates and expand them again: the only work that grows with m."""
