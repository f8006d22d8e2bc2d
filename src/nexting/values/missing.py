"""The usual ways to write that there is no value."""

MISSING_MARKS = (
    *("", "?", "-", ".", "..", "--", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "null", "NULL"),
    *("Null", "None", "\\N", "NaN", "nan", "NAN", "NaT"),
    *("inf", "-inf", "Inf", "-Inf", "Infinity", "-Infinity"),
)
