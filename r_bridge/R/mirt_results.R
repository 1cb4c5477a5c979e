# What mirt computes from a fitted model.

n_factors <- function(model) extract.mirt(model, "nfact")

# What `mirt` needs to rebuild a model whose parameters it is given.
model_of <- function(model) {
  if (n_factors(model) == 1) return(1)
  factor_model(list(loads = matrix(1, extract.mirt(model, "nitems"), n_factors(model))))
}

mirt_coef <- function(model, rotate, irt_pars) {
  suppressPackageStartupMessages(library(mirt))
  mirt_columns(unpack(model), rotate = rotate, IRTpars = irt_pars, verbose = FALSE)
}

mirt_group <- function(model, group) {
  suppressPackageStartupMessages(library(mirt))
  model <- unpack(model)
  if (!methods::is(model, "MultipleGroupClass")) return(model)
  values <- mod2values(model)
  values <- values[values$group == group_names(group), ]
  ties <- lapply(extract.mirt(model, "constrain"), function(tie) which(values$parnum %in% tie))
  ties <- unname(ties[lengths(ties) > 1])
  if (!length(ties)) return(extract.group(model, group))
  # extract.group moves a constraint within a group to other parameters, and averages those.
  data <- extract.mirt(model, "data")[extract.mirt(model, "group") == group_names(group), ]
  options <- list(quote(data), model_of(model), itemtype = extract.mirt(model, "itemtype"),
                  verbose = FALSE, technical = list(customK = extract.mirt(model, "K")))
  pars <- do.call(mirt, c(options, pars = "values"))
  pars[c("value", "est")] <- values[c("value", "est")]
  do.call(mirt, c(options, list(pars = pars, TOL = NaN, constrain = ties)))
}

mirt_fscores <- function(model, quadpts, theta_lim, histogram, mean, variance, ...) {
  if (is.null(theta_lim)) theta_lim <- c(-6, 6)
  density <- if (!is.null(histogram)) function(Theta, ...) histogram
  if (!is.null(variance)) variance <- matrix(variance)
  # fscores cuts a wider grid off at max_theta.
  fscores(model, quadpts = quadpts, theta_lim = theta_lim, max_theta = max(20, abs(theta_lim)),
          custom_den = density, mean = mean, cov = variance, verbose = FALSE, ...)
}

has_regression <- function(model) "BETA" %in% mod2values(model)$item

without_regression <- function(model) {
  values <- mod2values(model)
  mirt(extract.mirt(model, "data"), 1, itemtype = extract.mirt(model, "itemtype"),
       pars = values[values$item != "BETA", ], TOL = NaN, verbose = FALSE)
}

# Under a regression, or for draws, fscores returns each pattern once, so equal rows go apart.
score_rows <- function(model, codes, covariates, read, apart, ...) {
  keys <- do.call(paste, as.data.frame(codes))
  turns <- if (apart) stats::ave(seq_along(keys), keys, FUN = seq_along) else 1
  parts <- split(seq_along(keys), turns)
  found <- lapply(parts, function(rows) {
    # It also needs two rows, and for EAPsum a complete one.
    patterns <- codes[rows, , drop = FALSE]
    is_short <- length(rows) == 1 || (!apart && anyNA(patterns))
    if (is_short) patterns <- rbind(patterns, as.double(identical(patterns[1, 1], 0)))
    sent <- c(rows, rows[1][is_short])
    covdata <- if (!is.null(covariates)) covariate_frame(covariates[sent, , drop = FALSE])
    scores <- mirt_fscores(model, ..., response.pattern = item_matrix(patterns), covdata = covdata)
    read(scores)[seq_along(rows), , drop = FALSE]
  })
  do.call(rbind, found)[order(unlist(parts)), , drop = FALSE]
}

# Score rows as those of a model that holds them. With few patterns mirt cannot draw, so others
# are added.
as_held <- function(model, codes, read, ...) {
  sizes <- extract.mirt(model, "K")
  others <- outer(0:63, seq_along(sizes), function(row, item) (row %/% 2^(item %% 6)) %% sizes[item])
  model <- mirt_holding(model, rbind(codes, others))
  read(mirt_fscores(model, ...))[seq_len(nrow(codes)), , drop = FALSE]
}

mirt_scores <- function(model, group, method, codes, covariates, rotate, ...) {
  model <- mirt_group(model, group)
  if (is.null(covariates) && has_regression(model)) {
    if (method == "EAPsum") stop("mirt has no EAPsum for a latent regression")
    model <- without_regression(model)  # ML and WLE use no prior, but fscores would fail
  }
  read <- function(scores) {
    errors <- grep("^SE_", colnames(scores))
    scores[, c(errors - length(errors), errors), drop = FALSE]
  }
  if (model@Options$exploratory && rotate == "none") {  # which fscores refuses for new rows
    return(as_held(model, codes, read, method = method, rotate = rotate, full.scores.SE = TRUE, ...))
  }
  score_rows(model, codes, covariates, read, !is.null(covariates), method = method,
             rotate = rotate, ...)
}

mirt_draws <- function(model, group, codes, covariates, n, seed, rotate, ...) {
  set.seed(seed)
  model <- mirt_group(model, group)
  read <- function(draws) matrix(unlist(draws), ncol = n * n_factors(model))
  if (n_factors(model) == 1) {
    return(score_rows(model, codes, covariates, read, TRUE, plausible.draws = n, ...))
  }
  as_held(model, codes, read, plausible.draws = n, rotate = rotate, ...)  # it has no other way
}

mirt_sum_scores <- function(model, group, ...) {
  model <- mirt_group(model, group)
  if (has_regression(model)) stop("mirt has no EAPsum for a latent regression")
  # The expected counts are those of the complete rows, and booklets have none.
  sizes <- extract.mirt(model, "K")
  model <- mirt_holding(model, outer(seq_len(max(sizes)) - 1, sizes, `%%`))
  table <- mirt_fscores(model, ..., method = "EAPsum", full.scores = FALSE)
  cbind(table$F1, table$SE_F1, table$expected / sum(table$expected))
}

mirt_simulate <- function(model, group, theta, seed) {
  model <- mirt_group(model, group)
  set.seed(seed)
  unclass(simdata(model = model, Theta = as.matrix(theta), equal.K = FALSE))
}

# A row for each parameter that has an interval, with groups and items as numbers.
mirt_intervals <- function(model, irt_pars, level) {
  suppressPackageStartupMessages(library(mirt))
  model <- unpack(model)
  groups <- coef(model, CI = level, IRTpars = irt_pars)
  if (!methods::is(model, "MultipleGroupClass")) groups <- list(groups)
  z <- stats::qnorm((1 + level) / 2)
  rows <- list()
  for (group in seq_along(groups)) for (item in seq_along(groups[[group]])) {
    table <- groups[[group]][[item]]
    part <- names(groups[[group]])[item]
    if (part == "lr.betas") table <- t(do.call(cbind, table))
    if (nrow(table) < 3) next
    table <- table[, !is.na(table[2, ]) & table[2, ] != table[3, ], drop = FALSE]
    p <- table[1, ]
    se <- (table[3, ] - table[2, ]) / (2 * z)
    share <- colnames(table) %in% c("g", "u") & !irt_pars  # only those are formed on the logit
    se[share] <- (qlogis(table[3, share]) - qlogis(p[share])) / z * (p * (1 - p))[share]
    if (ncol(table)) rows[[length(rows) + 1]] <- data.frame(
      group, item = switch(part, GroupPars = 0, lr.betas = -1, item), name = colnames(table),
      estimate = p, se, lower = table[2, ], upper = table[3, ]
    )
  }
  as.list(do.call(rbind, rows))
}

# `rows` gives the column of `weights` for each row of mirt's covariance matrix.
mirt_wald <- function(model, weights, values, rows) {
  suppressPackageStartupMessages(library(mirt))
  unlist(wald(unpack(model), weights[, rows, drop = FALSE], values)[c("W", "p")])
}

mirt_anova <- function(smaller, larger) {
  suppressPackageStartupMessages(library(mirt))
  smaller <- unpack(smaller)
  larger <- unpack(larger)
  table <- as.list(anova(smaller, larger))
  if (is.null(table$p)) table$X2 <- table$df <- table$p <- c(NA, NA)
  table[c("AIC", "SABIC", "HQ", "BIC", "logLik", "X2", "df", "p")]
}

mirt_dif <- function(model, parameters, items, scheme, wald, seq_stat) {
  suppressPackageStartupMessages(library(mirt))
  model <- unpack(model)
  found <- DIF(model, parameters, scheme = scheme, items2test = items, Wald = wald,
               seq_stat = seq_stat, p.adjust = "none", verbose = FALSE)
  names <- if (wald) c("W", "df", "p") else c("converged", "AIC", "SABIC", "HQ", "BIC", "X2", "df", "p")
  columns <- sapply(names, function(name) as.double(found[[name]]), simplify = FALSE)
  c(list(item = match(rownames(found), extract.mirt(model, "itemnames"))), columns)
}

mirt_effect_sizes <- function(model) {
  suppressPackageStartupMessages(library(mirt))
  as.list(empirical_ES(unpack(model)))[c("SIDS", "UIDS", "ESSD")]
}
