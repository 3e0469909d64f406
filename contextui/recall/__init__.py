"""Finding and presenting what is stored: search, the briefing, `why`, causes, hints and reports."""

import os

# ONNX Runtime and the Hugging Face hub client read these variables once, on import. Only modules of this package import
# those libraries, so this line runs first.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
