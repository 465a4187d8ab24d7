"""What the sessions of all coding assistants have in common: rows, to threads, to episodes."""
