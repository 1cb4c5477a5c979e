# cNORM: its Taylor models, its parametric models, and what prepares a sample for them.

# The paper's selection, from cNORM's best subsets and its check on a fine grid.
papers_model <- function(fit, weights, n_terms) {
  for (size in intersect(c(4, 3, seq_len(n_terms)[-(1:4)]), seq_len(n_terms))) {
    model <- cNORM::bestModel(fit$data, terms = size, weights = weights, extensive = FALSE, plot = FALSE)
    ages <- if (model$maxA1 > model$minA1) (model$maxA1 - model$minA1) / 48
    violates <- cNORM::checkConsistency(
      model, stepAge = ages, stepNorm = (model$maxL1 - model$minL1) / 196, silent = TRUE
    )
    if (!violates) return(model)
  }
  stop("No best subset of three or more terms is consistent.")
}

adjusted_r2 <- function(model, raw, weights) {
  if (is.null(weights)) weights <- rep(1, length(raw))
  total <- sum(weights * (raw - stats::weighted.mean(raw, weights))^2) / (length(raw) - 1)
  1 - sum(weights * model$residuals^2) / model$df.residual / total
}

# `ungrouped` ages get cNORM's automatic groups, and stay the explanatory variable.
cnorm_fit <- function(raw, group, age, ungrouped, width, weights, scale, method, descend, k, t,
                      terms, predictors, r2, extensive, paper) {
  if (ungrouped) group <- cNORM::getGroups(age)
  fit <- cNORM::cnorm(
    raw = raw, group = group, age = age, width = if (is.null(width)) NA else width,
    weights = weights, scale = scale, method = method, descend = descend, k = k,
    t = if (t > 0) t, terms = terms, R2 = r2, extensive = extensive && !paper, plot = FALSE
  )
  if (paper) fit$model <- papers_model(fit, weights, (k + 1) * (t + 1) - 1)
  if (!is.null(predictors)) {
    fit$model <- cNORM::bestModel(
      fit$data, predictors = predictors, terms = length(predictors), weights = weights,
      extensive = FALSE, plot = FALSE
    )
  }
  list(
    model = pack(fit), terms = names(fit$model$coefficients)[-1],
    estimates = fit$model$coefficients, rmse = fit$model$rmse, sample_norms = fit$data$normValue,
    adjusted_r2 = adjusted_r2(fit$model, raw, weights)
  )
}

cnorm_predict_raw <- function(model, norms, ages) {
  cNORM::predictRaw(norms, ages, unpack(model)$model$coefficients)
}

cnorm_predict_norm <- function(model, raw, ages, limits) {
  cNORM::predictNorm(raw, ages, unpack(model), limits[1], limits[2], silent = TRUE)
}

cnorm_table <- function(model, by_raw, age, rows, norm_limits, raw_limits, step, reliability, ci) {
  tabulate <- if (by_raw) cNORM::rawTable else cNORM::normTable
  as.list(tabulate(
    age, unpack(model), minNorm = norm_limits[1], maxNorm = norm_limits[2],
    minRaw = raw_limits[1], maxRaw = raw_limits[2], step = step, reliability = reliability,
    CI = ci, pretty = FALSE
  ))
}

cnorm_violates <- function(model) cNORM::checkConsistency(unpack(model), silent = TRUE)

cnorm_ranks <- function(raw, group, weights, scale, method, descend) {
  cNORM::rankByGroup(
    raw = raw, group = group, weights = weights, scale = scale, method = method, descend = descend
  )$normValue
}

cnorm_groups <- function(x, n, equidistant) cNORM::getGroups(x, n, equidistant)

# `levels` and `shares` have an entry for each variable. Levels are numbered from 1.
cnorm_weights <- function(levels, shares, standardized) {
  margins <- data.frame(
    var = rep(names(shares), lengths(shares)), level = sequence(lengths(shares)),
    prop = unlist(shares)
  )
  cNORM::computeWeights(as.data.frame(levels), margins, standardized)
}

parametric_parts <- function(fit) grep("_est$", names(Filter(length, fit)), value = TRUE)

parametric_parameters <- function(fit, ages) {
  z <- (ages - attr(fit$result, "age_mean")) / attr(fit$result, "age_sd")
  values <- lapply(fit[parametric_parts(fit)], function(b) drop(outer(z, seq_along(b) - 1, "^") %*% b))
  logs <- intersect(names(values), c("alpha_est", "beta_est", "sigma_est", "delta_est"))
  values[logs] <- lapply(values[logs], exp)
  if (inherits(fit, "cnormShash") && is.null(values$delta_est)) values$delta_est <- fit$delta
  values
}

# cNORM reports its likelihood only where it stopped.
parametric_loglik <- function(fit, score, age, weights, n) {
  p <- parametric_parameters(fit, age)
  logs <- if (is.null(n)) {
    cNORM::dshash(score, p$mu_est, p$sigma_est, p$epsilon_est, p$delta_est, log = TRUE)
  } else {
    lchoose(n, score) + lbeta(score + p$alpha_est, n - score + p$beta_est) - lbeta(p$alpha_est, p$beta_est)
  }
  sum(logs * if (is.null(weights)) 1 else weights)
}

# With `given` coefficients, they take the place of the estimates.
parametric_fit <- function(score, age, weights, scale, n, degrees, delta, given) {
  fit <- if (is.null(n)) {
    cNORM::cnorm.shash(
      age, score, weights, degrees[1], degrees[2], degrees[3], if (is.null(delta)) degrees[4],
      delta = if (is.null(delta)) 1 else delta, scale = scale, plot = FALSE
    )
  } else {
    cNORM::cnorm.betabinomial(
      age, score, n, weights, alpha = degrees[1], beta = degrees[2], scale = scale, plot = FALSE
    )
  }
  loglik <- -fit$result$value
  if (!is.null(given)) {
    fit[parametric_parts(fit)] <- split(given, rep(seq_along(degrees), degrees + 1))
    loglik <- parametric_loglik(fit, score, age, weights, n)
  }
  list(
    model = pack(fit), estimates = unlist(fit[parametric_parts(fit)]), errors = fit$se,
    loglik = loglik, converged = fit$result$convergence == 0
  )
}

parametric_predict_norm <- function(model, raw, ages, limits) {
  pmin(pmax(stats::predict(unpack(model), ages, raw, range = 20), limits[1]), limits[2])
}

shash_predict_raw <- function(model, shares, ages) {
  p <- parametric_parameters(unpack(model), ages)
  cNORM::qshash(shares, p$mu_est, p$sigma_est, p$epsilon_est, p$delta_est)
}

parametric_table <- function(model, age, rows, step, reach, reliability, ci) {
  fit <- unpack(model)
  table <- if (inherits(fit, "cnormShash")) {
    cNORM::normTable.shash(fit, age, min(rows), max(rows), step, ci, reliability)[[1]]
  } else {
    all <- cNORM::normTable.betabinomial(fit, age, range = reach, CI = ci, reliability = reliability)
    all[[1]][match(rows, all[[1]]$x), ]
  }
  intervals <- grep("CI", names(table), value = TRUE)
  c(list(raw = table$x, norm = table$norm, percentile = table$Percentile), table[intervals])
}
