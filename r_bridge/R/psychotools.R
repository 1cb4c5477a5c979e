# psychotools. Andersen's test is not in the package, so it is put together from its fits.

rasch_model <- function(data, weights, tol, hessian) {
  # psychotools limits the change in log-likelihood, which is quadratic in the parameters' error.
  control <- if (is.null(tol)) list() else list(reltol = max(tol^2, 1e-15), maxit = 5000)
  # With weights and missing answers, raschmodel's own start values can be NaN.
  if (any(weights != 1)) control$start <- numeric(ncol(data) - 1)
  # raschmodel's Hessian fails for a person with three answers or fewer. pcmodel's does not.
  few <- hessian && min(rowSums(!is.na(data))) <= 3
  fit <- if (few) psychotools::pcmodel else psychotools::raschmodel
  do.call(fit, c(list(quote(data), weights = weights, hessian = hessian), control))
}

psychotools_fit <- function(codes, weights, tol) {
  model <- rasch_model(item_matrix(codes), weights, tol, hessian = TRUE)
  loglik <- stats::logLik(model)
  list(
    loglik = loglik, npar = attr(loglik, "df"), aic = stats::AIC(model), bic = stats::BIC(model),
    converged = model$code == 0, centred = psychotools::itempar(model, vcov = FALSE),
    contrasts = stats::coef(model), covariance = stats::vcov(model)
  )
}

by_sum_score <- function(data, weights, rule) {
  scores <- rowSums(data, na.rm = TRUE)
  if (rule == "mean") return(scores > stats::weighted.mean(scores, weights) + 1e-9)
  at_or_below <- vapply(scores, function(score) sum(weights[scores <= score]), 0)
  scores > min(scores[at_or_below >= sum(weights) / 2 - 1e-9])
}

psychotools_andersen <- function(codes, weights, rule, groups, tol) {
  data <- item_matrix(codes)
  if (!is.null(rule)) groups <- by_sum_score(data, weights, rule)
  fit_rows <- function(rows) {
    # raschmodel mislabels the items after a constant one, and crashes on a row without answers.
    varies <- apply(data[rows, , drop = FALSE], 2, function(x) length(unique(x[!is.na(x)])) > 1)
    rows <- rows[rowSums(!is.na(data[rows, varies, drop = FALSE])) > 0]
    model <- rasch_model(data[rows, varies], weights[rows], tol, hessian = FALSE)
    if (model$code != 0) warning("raschmodel did not converge")
    difficulties <- rep(NA, ncol(data))
    difficulties[varies] <- psychotools::itempar(model, vcov = FALSE)
    loglik <- stats::logLik(model)
    list(loglik = as.numeric(loglik), df = attr(loglik, "df"), difficulties = difficulties)
  }
  whole <- fit_rows(seq_len(nrow(data)))
  parts <- lapply(split(seq_len(nrow(data)), groups), fit_rows)
  excess <- function(what) sum(vapply(parts, `[[`, 0, what)) - whole[[what]]
  statistic <- 2 * excess("loglik")
  list(
    statistic = statistic, df = excess("df"),
    pvalue = stats::pchisq(statistic, excess("df"), lower.tail = FALSE),
    difficulties = vapply(parts, `[[`, numeric(ncol(data)), "difficulties")
  )
}
