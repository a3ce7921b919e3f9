"""The first stage: the engine names the frames that are worth scoring."""
