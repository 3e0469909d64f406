"""The full-screen app, built on Textual.

Imports point one way: `base_app`, `widgets`, `dialogs`, `screens`, `panes`, `main_screen`, `app`. The first frame needs
no dialog and no screen but the main one, so those are imported inside the methods that open them.
"""
