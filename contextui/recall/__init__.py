"""Finding and presenting what is stored: search, the briefing, `why`, causes, hints and reports."""

import os

# The libraries read these once, as they load. Only modules of this package import them, so this runs first.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
