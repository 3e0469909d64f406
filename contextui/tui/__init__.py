"""The full-screen app, built on Textual.

Each of these may import only the ones before it: `base_app`, `widgets`, `dialogs`, `screens`, `panes`, `main_screen`,
`app`. The first frame needs only the main screen, so dialogs and other screens are imported when they are opened.
"""
