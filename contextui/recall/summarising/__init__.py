"""Having a model at an OpenAI-compatible endpoint write summaries and suggested tags."""
