"""One module or package a format, and what their readers share."""
