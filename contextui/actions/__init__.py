"""Actions that span the layers below."""
