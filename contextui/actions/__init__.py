"""One typed function for each thing that a user can do. Every front end, and the Python API, calls these.

An action takes a `Workspace` first, and returns a typed result. It adds the behaviour that all front ends share to the
rules in `core`: counting reads, loading models, asking the remote about claims, and giving hints. A module's `__all__`
lists the rules and result types that it exports unchanged from the layers below.

To keep start-up fast, this file imports nothing, and a module that only one action needs is imported inside that
action.
"""
