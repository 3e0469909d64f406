"""The five panes of the main screen. Each holds its own actions."""
