"""The import steps that all formats share.

A format fills a `batch`. `origins` notes where each record came from, `conversion` turns it into stored fields, and
`destinations` chooses its project. `changes` then works out what differs, with `links`, and writes it.
"""
