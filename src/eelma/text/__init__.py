"""Episodes to the text that is measured."""
