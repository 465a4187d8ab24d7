"""Messages to steps: the dialects of chat messages and spans, and the one fold that all of them share."""
