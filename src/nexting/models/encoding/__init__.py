"""From a row and the past to the numbers that members learn from."""
