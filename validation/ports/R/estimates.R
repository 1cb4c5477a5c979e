library(mirt)
kept <- usable()
model <- 1
if (factors == 2) {
  odd <- seq(1, ncol(data), 2)
  members <- c(paste(odd, collapse = ","), paste(setdiff(seq_along(data), odd), collapse = ","))
  model <- mirt.model(sprintf("F1 = %s\nF2 = %s\nCOV = F1*F2", members[1], members[2]))
}
reach <- if (itemtype %in% c("Rasch", "rsm")) 16 else 8  # their variance is free
fit <- mirt(kept$data, model, itemtype, survey.weights = kept$weights, verbose = FALSE, TOL = 1e-7,
            quadpts = if (factors == 2) 41 else 12 * reach + 1,
            technical = list(theta_lim = c(-reach, reach), NCYCLES = 5000))
reference <- with_constant_items(coef(fit, simplify = TRUE)$items, kept$varies)
