"""Search by meaning: the model, the vectors made with it, and finding the nearest."""
