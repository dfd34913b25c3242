"""mended.yaml: the pack with the corrections that the flows speak for."""
