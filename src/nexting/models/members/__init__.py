"""The methods that vote in a ready-made model, one in each file."""
