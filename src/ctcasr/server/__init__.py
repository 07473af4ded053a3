"""An HTTP server for OpenAI's transcription API. It needs the `serve` extra."""
