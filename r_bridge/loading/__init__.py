"""Models that R saved, as native ones. This needs no R."""
