"""Information, reliability and fit statistics."""
