"""The clustered errors, intervals and paired comparisons that every measure shares."""
