"""The only model names in tejun. The manual shows them, and an importer writes one where an export names none."""

EXAMPLE_MODELS = {
    "gemini": "gemini-3.5-flash",
    "openai": "gpt-5.4-mini",
    "anthropic": "claude-haiku-4-5",
    "ollama": "qwen3",
}
EXAMPLE_IMAGE_MODEL = "gemini-3.1-flash-image"
