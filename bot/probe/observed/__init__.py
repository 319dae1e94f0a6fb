"""What a fact's collector is given, and the helpers that collectors share."""
