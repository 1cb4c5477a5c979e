# mirt. `table` holds the columns of pyirt's parameter table, with groups and items as numbers;
# item 0 is the latent distribution, and -1 the regression.

group_names <- function(numbers) sprintf("g%04d", as.integer(numbers))

# For each row of `table`, its row in mirt's own table `values`.
mirt_rows <- function(values, table, item_names) {
  groups <- match(values$group, unique(values$group))
  items <- c("BETA", "GROUP", item_names)[table$item + 2]
  match(paste(table$group, items, table$name), paste(groups, values$item, values$name))
}

mirt_pars <- function(pars, rows, table) {
  pars$value[rows] <- table$value
  pars$est[rows] <- table$free == 1
  pars$lbound[rows] <- table$lower
  pars$ubound[rows] <- table$upper
  pars$prior.type <- as.character(pars$prior.type)
  pars$prior.type[rows] <- table$prior
  pars$prior_1[rows] <- table$prior_1
  pars$prior_2[rows] <- table$prior_2
  pars
}

mirt_constraints <- function(pars, rows, table, itemtype) {
  # mirt ties a rating scale's thresholds itself.
  automatic <- c("", "", itemtype)[table$item + 2] %in% c("rsm", "grsm") & startsWith(table$name, "b")
  tied <- table$tie > 0 & !automatic
  ties <- unname(split(pars$parnum[rows][tied], table$tie[tied]))
  if (any(lengths(ties) > 1)) ties[lengths(ties) > 1]
}

mirt_columns <- function(model, ...) {
  tables <- coef(model, simplify = TRUE, ...)
  tables <- if (is.null(tables$items)) lapply(tables, `[[`, "items") else list(tables$items)
  as.list(as.data.frame(do.call(rbind, unname(tables))))
}

# The table frees whatever covariances the model has, so this names only the items.
factor_model <- function(factors) {
  if (is.null(factors$loads)) return(factors$n)
  items <- apply(factors$loads == 1, 2, function(loads) paste(which(loads), collapse = ","))
  mirt.model(paste0("F", seq_along(items), " = ", items, collapse = "\n"))
}

# The covariance on the scale of `coef`, and the row of `table` that each of its rows stands for.
mirt_covariance <- function(model, values, rows) {
  covariance <- extract.mirt(model, "vcov")
  if (is.null(rownames(covariance))) return(list(covariance = NULL))
  # A name such as "a1.1.27" ends in the numbers of the parameters that it stands for.
  numbers <- as.integer(sub("^[^.]+[.]([0-9]+).*$", "\\1", rownames(covariance)))
  found <- values[match(numbers, values$parnum), ]
  from_logit <- ifelse(found$name %in% c("g", "u"), found$value * (1 - found$value), 1)
  list(
    covariance = covariance * outer(from_logit, from_logit),
    covariance_rows = match(numbers, values$parnum[rows]) - 1
  )
}

covariate_frame <- function(covariates) {
  if (is.null(covariates)) return(NULL)
  stats::setNames(as.data.frame(covariates), paste0("x", seq_len(ncol(covariates))))
}

# mirt has no clusters or strata. This is a sandwich of its own information and scores.
design_covariance <- function(model, sampling) {
  bread <- extract.mirt(model, "vcov")
  scores <- estfun.AllModelClass(model)[, rownames(bread), drop = FALSE]  # weighted already
  totals <- matrix(0, length(sampling$strata), ncol(scores))
  totals[sort(unique(sampling$unit_of)), ] <- rowsum(scores, sampling$unit_of)
  meat <- lapply(split(as.data.frame(totals), sampling$strata), function(x) nrow(x) * stats::cov(x))
  bread %*% Reduce(`+`, meat) %*% bread
}

mirt_fit <- function(codes, covariates, weights, groups, factors, itemtype, table, use_table,
                     histogram, estimates_histogram, keywords, anchors, se_type, sampling, quadpts,
                     theta_lim, tol, max_iter, labels = NULL) {
  suppressPackageStartupMessages(library(mirt))
  data <- item_matrix(codes)
  if (!is.null(labels)) colnames(data) <- labels$items
  technical <- list(MAXQUAD = Inf)  # pyirt has checked that the grid fits
  technical$theta_lim <- theta_lim
  if (!identical(max_iter, 0)) technical$NCYCLES <- max_iter
  if (!is.null(histogram)) technical$customPriorFun <- local(
    function(Theta, Etable) weights, list2env(list(weights = histogram), parent = baseenv())
  )
  se <- !is.null(se_type)
  if (!se) se_type <- "Oakes"
  covdata <- covariate_frame(covariates)
  formula <- if (!is.null(covdata)) stats::reformulate(names(covdata), env = baseenv())
  dentype <- if (estimates_histogram) "empiricalhist" else "Gaussian"
  if (!is.null(groups)) {
    names <- if (is.null(labels)) group_names(seq_len(max(groups))) else labels$groups
    groups <- factor(names[groups], names)
  }
  structure <- factor_model(factors)
  fit_with <- function(..., invariance = "") {
    run <- function(estimator, ...) {
      estimator(data, ..., itemtype = itemtype, survey.weights = weights, quadpts = quadpts,
                SE.type = se_type, technical = technical, verbose = FALSE)
    }
    if (!is.null(factors$specific)) {
      specific <- ifelse(is.nan(factors$specific), NA, factors$specific)
      run(bfactor, specific, structure, group = groups, invariance = invariance, ...)
    } else if (is.null(groups)) {
      run(mirt, structure, covdata = covdata, formula = formula, dentype = dentype, ...)
    } else {
      run(multipleGroup, structure, groups, invariance = invariance, ...)
    }
  }
  fit_table <- function(table, ...) {
    pars <- fit_with(pars = "values")
    rows <- mirt_rows(pars, table, colnames(data))
    constraints <- mirt_constraints(pars, rows, table, itemtype)
    fit_with(pars = mirt_pars(pars, rows, table), constrain = constraints, ...)
  }
  fit_as_asked <- function(...) {
    if (use_table) return(fit_table(table, ...))
    fit_with(invariance = c("", keywords, colnames(data)[anchors]), ...)
  }

  # mirt's default M-step stalls short of a tight tolerance. Newton's does not, but it knows no
  # bounds, needs a good start, and has the wrong curvature of some priors. In bfactor with free
  # latent parameters, R can crash after it.
  open <- table$item <= 0 | table$free == 0 | table$name %in% c("g", "u")
  bounded <- any(!open & (is.finite(table$lower) | is.finite(table$upper))) ||
    any(table$prior %in% c("lnorm", "expbeta")) ||
    (!is.null(factors$specific) && any(table$item == 0 & table$free == 1))
  model <- if (identical(max_iter, 0)) {
    fit_as_asked(SE = se, TOL = NaN)
  } else if (is.null(tol) || tol >= 1e-6 || bounded) {
    fit_as_asked(SE = se, TOL = tol)
  } else {
    if (!use_table) {
      near <- mod2values(suppressWarnings(fit_as_asked()))
      table$value <- near$value[mirt_rows(near, table, colnames(data))]
    }
    tryCatch(fit_table(table, SE = se, TOL = tol, optimizer = "NR"),
             error = function(condition) fit_table(table, SE = se, TOL = tol))
  }

  if (!is.null(sampling)) model@vcov <- design_covariance(model, sampling)
  values <- mod2values(model)
  rows <- mirt_rows(values, table, colnames(data))
  read <- function(what) extract.mirt(model, what)
  c(mirt_covariance(model, values, rows), list(
    model = pack(model), values = values$value[rows], numbers = values$parnum[rows],
    coef = mirt_columns(model),
    irt_coef = if (factors$n == 1 && !"grsm" %in% itemtype) mirt_columns(model, IRTpars = TRUE),
    loglik = read("logLik"), npar = read("nest"), aic = read("AIC"), bic = read("BIC"),
    converged = read("converged"), iterations = read("iterations"),
    histogram = if (estimates_histogram) read("Prior")[[1]]
  ))
}
