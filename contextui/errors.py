"""Failures that a user can act on. Each message names the cause and the way out."""


class ContextuiError(Exception):
    code = "failed"
    exit_code = 1


class StoreError(ContextuiError):
    """The store is busy, damaged, unwritable or too new."""


class BadInput(ContextuiError):
    code = "bad_input"
    exit_code = 2


class NotFound(ContextuiError):
    code = "not_found"
    exit_code = 3


class Ambiguous(NotFound):
    code = "ambiguous"


class Conflict(ContextuiError):
    code = "conflict"
    exit_code = 4
