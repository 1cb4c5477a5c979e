# lme4 and WeMix. `x` and `z` are matrices, and effects with the same `blocks` number are correlated.

mixed_frame <- function(y, x, z, cluster) {
  colnames(x) <- paste0("x", seq_len(ncol(x)))
  colnames(z) <- paste0("z", seq_len(ncol(z)))
  data.frame(y, x, z, cluster = factor(cluster))
}

# A column of ones is written as R's intercept, which WeMix needs to find there.
mixed_terms <- function(matrix, prefix, columns = seq_len(ncol(matrix))) {
  is_one <- colSums(matrix[, columns, drop = FALSE] != 1) == 0
  paste(c(as.integer(is_one[1]), paste0(prefix, columns)[!(is_one & seq_along(columns) == 1)]), collapse = " + ")
}

mixed_formula <- function(x, z, blocks) {
  bars <- vapply(split(seq_along(blocks), blocks), function(own) mixed_terms(z, "z", own), "")
  text <- paste("y ~", mixed_terms(x, "x"), paste0("+ (", bars, " | cluster)", collapse = " "))
  stats::as.formula(text, env = new.env(parent = globalenv()))
}

# `given` is G over the residual variance, to keep. Its factor may be of less than full rank.
lme4_fit <- function(y, x, z, blocks, cluster, weights, reml, tight, given) {
  frame <- mixed_frame(y, x, z, cluster)
  frame$w <- weights
  start <- NULL
  control <- lme4::lmerControl()
  if (tight) control <- lme4::lmerControl("bobyqa", optCtrl = list(rhobeg = 0.05, rhoend = 1e-11, maxfun = 1e5))
  if (!is.null(given)) {
    start <- unlist(lapply(split(seq_along(blocks), blocks), function(own) {
      parts <- eigen(given[own, own, drop = FALSE], symmetric = TRUE)
      upper <- qr.R(qr(t(parts$vectors) * sqrt(pmax(parts$values, 0)), tol = 0))
      t(upper * ifelse(diag(upper) < 0, -1, 1))[lower.tri(upper, diag = TRUE)]
    }), use.names = FALSE)
    control <- lme4::lmerControl(optimizer = NULL)
  }
  fit <- lme4::lmer(mixed_formula(x, z, blocks), frame, reml, control, start, weights = w)
  list(
    estimates = lme4::fixef(fit), covariance = as.matrix(stats::vcov(fit)),
    g = as.matrix(Matrix::bdiag(lapply(lme4::VarCorr(fit), function(block) block[, , drop = FALSE]))),
    sigma2 = stats::sigma(fit)^2, loglik = as.numeric(stats::logLik(fit)),
    effects = as.matrix(lme4::ranef(fit, condVar = FALSE)$cluster), singular = lme4::isSingular(fit),
    converged = !isTRUE(fit@optinfo$conv$opt != 0) && !any(fit@optinfo$conv$lme4$code < 0)
  )
}

wemix_fit <- function(y, x, z, blocks, cluster, weights, cluster_weights) {
  suppressPackageStartupMessages(library(WeMix))
  frame <- mixed_frame(y, x, z, cluster)
  frame$w1 <- weights
  frame$w2 <- cluster_weights[cluster]
  fit <- mix(mixed_formula(x, z, blocks), frame, c("w1", "w2"), cWeights = TRUE)
  rows <- fit$varDF[fit$varDF$grp != "Residual", ]
  place <- function(names) ifelse(names == "(Intercept)", which(colSums(z != 1) == 0)[1], match(names, paste0("z", seq_along(blocks))))
  pairs <- cbind(place(rows$var1), place(ifelse(is.na(rows$var2), rows$var1, rows$var2)))
  g <- matrix(0, ncol(z), ncol(z))
  g[pairs] <- g[pairs[, 2:1, drop = FALSE]] <- rows$vcov
  effects <- as.matrix(fit$ranefMat[[1]])
  list(
    estimates = fit$coef, covariance = as.matrix(fit$cov_mat), g = g, sigma2 = fit$sigma^2,
    loglik = fit$lnl, effects = effects[levels(frame$cluster), , drop = FALSE],
    singular = min(eigen(g, symmetric = TRUE)$values) < 1e-8 * fit$sigma^2, converged = TRUE
  )
}
