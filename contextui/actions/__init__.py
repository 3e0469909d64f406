"""One typed function for each thing that a user can do. Every front end, and the Python API, calls these.

An action takes a `Workspace` first, and returns a whole result. It owns the policy around a rule: counting reads,
loading models, asking the remote about claims, and giving hints. A module's `__all__` lists the rules and result types
that it exports unchanged from the layers below.

A command imports only the noun that it needs, so this file imports nothing, and an action imports inside its body
what the other actions of its module can do without.
"""
