# cNORM.

cnorm_fit <- function(raw, group, age, weights, scale, method, descend, k, t, terms, predictors) {
  fit <- cNORM::cnorm(
    raw = raw, group = group, age = age, weights = weights, scale = scale, method = method,
    descend = descend, k = k, t = t, terms = terms, plot = FALSE
  )
  if (!is.null(predictors)) {
    fit$model <- cNORM::bestModel(
      fit$data, predictors = predictors, terms = length(predictors), weights = weights,
      extensive = FALSE, plot = FALSE
    )
  }
  list(
    model = pack(fit), terms = names(fit$model$coefficients)[-1],
    estimates = fit$model$coefficients, rmse = fit$model$rmse, sample_norms = fit$data$normValue
  )
}

cnorm_predict_raw <- function(model, norms, ages) {
  cNORM::predictRaw(norms, ages, unpack(model)$model$coefficients)
}

cnorm_predict_norm <- function(model, raw, ages, limits) {
  cNORM::predictNorm(raw, ages, unpack(model), limits[1], limits[2], silent = TRUE)
}

cnorm_table <- function(model, by_raw, age, norm_limits, raw_limits, step, reliability, ci) {
  tabulate <- if (by_raw) cNORM::rawTable else cNORM::normTable
  as.list(tabulate(
    age, unpack(model), minNorm = norm_limits[1], maxNorm = norm_limits[2],
    minRaw = raw_limits[1], maxRaw = raw_limits[2], step = step, reliability = reliability,
    CI = ci, pretty = FALSE
  ))
}
