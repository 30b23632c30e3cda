"""Estimators from readings to fields: one base class, and one file a method."""
