"""Plain functions on small arrays. They know neither layouts nor estimators."""
