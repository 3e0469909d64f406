"""The speed budgets, measured. Run `python -m benchmarks`."""
