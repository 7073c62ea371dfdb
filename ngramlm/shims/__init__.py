"""KenLM's and SRILM's command lines. Each program has a module with `run(arguments)`, which wraps the engine."""
