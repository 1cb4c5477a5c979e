"""One module for each R package: what to ask of both sides, and how to judge the answers."""
