"""What the methods of `Fit` return: each function checks its arguments and labels a result."""
