library(psychotools)
kept <- usable()
lowest <- if (model == "rsmodel") min(kept$data, na.rm = TRUE) else apply(kept$data, 2, min, na.rm = TRUE)
codes <- sweep(kept$data, 2, rep_len(lowest, ncol(kept$data)))
if (is.null(kept$weights)) kept$weights <- rep(1, nrow(codes))
fit <- function(rows) {
  estimator <- if (model == "rsmodel") rsmodel else pcmodel  # for two categories, the Rasch model
  start <- coef(estimator(codes[rows, ], hessian = FALSE))
  estimator(codes[rows, ], weights = kept$weights[rows], start = start, reltol = 1e-15, maxit = 5000)
}
whole <- fit(TRUE)
if (model == "andersen") {
  sums <- rowSums(codes, na.rm = TRUE)
  up_to <- vapply(sums, function(score) sum(kept$weights[sums <= score]), 0)
  is_low <- sums <= min(sums[up_to >= sum(kept$weights) / 2 - 1e-9])
  statistic <- 2 * (fit(is_low)$loglik + fit(!is_low)$loglik - whole$loglik)
  df <- ncol(codes) - 1
  reference <- cbind(statistic, df, pvalue = pchisq(statistic, df, lower.tail = FALSE))
} else {
  reference <- with_constant_items(coef(threshpar(whole), type = "matrix"), kept$varies)
  if (model == "raschmodel") colnames(reference) <- "difficulty"
}
