"""Moving records in from other formats."""
