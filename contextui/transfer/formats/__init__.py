"""One module for each format, and the parsers that formats share. To add a format, list it in `importer.FORMATS`."""
