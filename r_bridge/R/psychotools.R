# psychotools. Andersen's test is not in the package, so it is put together from its fits.

conditional_model <- function(kind, data, weights, npar, tol) {
  # psychotools limits the change in log-likelihood, which is quadratic in the parameters' error.
  control <- if (is.null(tol)) list() else list(reltol = max(tol^2, 1e-15), maxit = 5000)
  # With weights and missing answers, its own start values can be NaN, or lead it astray.
  if (any(weights != 1)) control$start <- numeric(npar)
  # raschmodel's Hessian fails for a person with three answers or fewer. pcmodel's does not.
  if (kind == "Rasch" && min(rowSums(!is.na(data))) <= 3) kind <- "pcm"
  if (kind == "rsm" && diff(range(data, na.rm = TRUE)) == 1) kind <- "pcm"  # which rsmodel refuses
  fit <- switch(kind, Rasch = psychotools::raschmodel, pcm = psychotools::pcmodel,
                rsm = psychotools::rsmodel)
  # Unless every item has a 0, psychotools would shift each by its own lowest code.
  lowest <- if (kind == "rsm") min(data, na.rm = TRUE) else apply(data, 2, min, na.rm = TRUE)
  data <- sweep(data, 2, rep_len(lowest, ncol(data)))
  quiet <- function(w) if (grepl("null categor", conditionMessage(w))) invokeRestart("muffleWarning")
  fit_with <- function(...) {
    withCallingHandlers(do.call(fit, c(list(quote(data), ...), control)), warning = quiet)
  }
  model <- fit_with(weights = weights)
  if (is_sane(model)) return(model)
  control$start <- stats::coef(fit_with(hessian = FALSE))
  fit_with(weights = weights)
}

# After an overflow psychotools reports convergence at an impossible log-likelihood.
is_sane <- function(model) model$loglik <= 0 && model$loglik > -1e300

psychotools_fit <- function(kind, codes, weights, npar, tol) {
  model <- conditional_model(kind, item_matrix(codes), weights, npar, tol)
  loglik <- stats::logLik(model)
  list(
    loglik = loglik, npar = attr(loglik, "df"), aic = stats::AIC(model), bic = stats::BIC(model),
    converged = model$code == 0 && is_sane(model),
    coefficients = stats::coef(model),
    covariance = stats::vcov(model), model = pack(model)
  )
}

# From its symmetric functions, person by person. `eta` is (items, categories above the lowest).
psychotools_loglik <- function(codes, weights, eta) {
  sum(weights * apply(codes, 1, function(row) {
    given <- which(!is.na(row))
    own <- lapply(given, function(item) eta[item, !is.na(eta[item, ])])
    gamma <- psychotools::elementary_symmetric_functions(own, order = 0)[[1]]
    -sum(cbind(0, eta)[cbind(given, row[given] + 1)]) - log(gamma[sum(row[given]) + 1])
  }))
}

with_errors <- function(found) cbind(unlist(unclass(found)), sqrt(diag(stats::vcov(found))))

psychotools_itempar <- function(model, ref) {
  with_errors(psychotools::itempar(unpack(model), ref = ref))
}

psychotools_threshpar <- function(model, ref) {
  with_errors(psychotools::threshpar(unpack(model), ref = ref, vcov = TRUE))
}

# A row for each sum score but the extremes. Only those that someone has come with a variance.
psychotools_personpar <- function(model, ref) {
  model <- unpack(model)
  theta <- psychotools::personpar(model, ref = ref, vcov = FALSE)
  errors <- rep(NA, length(theta))
  if (!anyNA(model$data)) {
    found <- psychotools::personpar(model, ref = ref)
    errors[as.integer(names(found))] <- sqrt(diag(stats::vcov(found)))
  }
  cbind(c(theta), errors)
}

psychotools_estfun <- function(model) {
  model <- unpack(model)
  utils::getFromNamespace(paste0("estfun.", class(model)[1]), "psychotools")(model)
}

psychotools_groups <- function(codes, weights, rule, shares) {
  scores <- rowSums(item_matrix(codes), na.rm = TRUE)
  at_or_below <- vapply(scores, function(score) sum(weights[scores <= score]), 0)
  cuts <- switch(
    rule,
    mean = stats::weighted.mean(scores, weights) + 1e-9,
    score = sort(unique(scores)),
    vapply(shares, function(share) min(scores[at_or_below >= sum(weights) * share - 1e-9]), 0)
  )
  rowSums(outer(scores, unique(cuts), ">"))
}

psychotools_ratio <- function(logliks, dfs) {
  statistic <- 2 * (sum(logliks[-1]) - logliks[1])
  df <- sum(dfs[-1]) - dfs[1]
  list(statistic = statistic, df = df, pvalue = stats::pchisq(statistic, df, lower.tail = FALSE))
}

psychotools_anchor <- function(first, second) {
  psychotools::anchor(unpack(first), unpack(second))$anchor_items
}

# psychotools leaves out the first anchor, so a second call, with another first, supplies it.
psychotools_anchortest <- function(first, second, anchors) {
  if (!requireNamespace("multcomp", quietly = TRUE)) {
    stop("anchortest needs the R package multcomp. Install it in this R, or use pyirt.anchortest.")
  }
  first <- unpack(first)
  found <- matrix(0, length(stats::coef(first)) + 1, 2)
  for (order in unique(list(c(anchors), rev(anchors)))) {
    test <- psychotools::anchortest(first, unpack(second), select = order)$final_tests$test
    found[-order[1], ] <- cbind(-test$coefficients, test$sigma)
  }
  found
}
