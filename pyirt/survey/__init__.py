"""Cross-national scaling, two-level models, imputation and replicate weights."""
