"""The commands, one module a noun. Each parses, calls the core and renders what comes back."""
