"""What records are: their fields, their vocabulary and the filter grammar. Nothing here does I/O."""
