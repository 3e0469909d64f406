"""The application's rules, with one module for each noun. Most functions take the `Workspace` to act in."""
