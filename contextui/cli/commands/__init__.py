"""The commands, one module for each noun. Each command parses its options, calls an action and prints the result."""
