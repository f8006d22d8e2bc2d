"""What a piece of text means, wherever it comes from: a number, a date or a missing value."""
