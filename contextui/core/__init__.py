"""The rules, one module a noun. Every function takes the `Workspace` that it acts in."""
