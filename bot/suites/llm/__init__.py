"""The suite `llm`: ExecuTorch's own LLM export, on a small random Llama."""
