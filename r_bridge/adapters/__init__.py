"""One adapter for each R package. Arguments are checked by pyirt; results are computed by R."""
