"""What can be known without running: where an expression is absent, and conditions on sizes."""
