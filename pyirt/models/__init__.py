"""Item response models as users hold them: the calls that make them, and all that they can do."""
