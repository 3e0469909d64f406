"""Dialogs: pickers and forms that open over a screen."""
