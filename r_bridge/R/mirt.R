# mirt.

# `table` holds the columns of pyirt's parameter table. Its `item` is a column number, or 0 for
# the latent distribution.
mirt_rows <- function(values, table, item_names) {
  items <- c("GROUP", item_names)[table$item + 1]
  match(paste(items, table$name), paste(values$item, values$name))
}

mirt_fit <- function(codes, itemtype, weights, table, use_table, se, quadpts, theta_lim, tol,
                     max_iter) {
  suppressPackageStartupMessages(library(mirt))
  data <- item_matrix(codes)
  technical <- list()
  technical$theta_lim <- theta_lim
  if (!identical(max_iter, 0)) technical$NCYCLES <- max_iter
  fit_with <- function(...) {
    mirt(data, 1, itemtype = itemtype, survey.weights = weights, quadpts = quadpts,
         technical = technical, verbose = FALSE, ...)
  }
  pars <- constrain <- optimizer <- NULL
  if (use_table) {
    pars <- fit_with(pars = "values")
    rows <- mirt_rows(pars, table, colnames(data))
    pars$value[rows] <- table$value
    pars$est[rows] <- table$free == 1
    pars$lbound[rows] <- table$lower
    pars$ubound[rows] <- table$upper
    tied <- table$tie > 0
    ties <- unname(split(pars$parnum[rows][tied], table$tie[tied]))
    if (any(lengths(ties) > 1)) constrain <- ties[lengths(ties) > 1]
  }
  # mirt's default M-step stalls short of a tight tolerance. Newton's does not, but has no bounds.
  bounded <- any(is.finite(c(table$lower, table$upper)) & table$item > 0 & table$free == 1)
  if (!is.null(tol) && tol < 1e-6 && !bounded) optimizer <- "NR"
  if (identical(max_iter, 0)) tol <- NaN
  model <- fit_with(pars = pars, constrain = constrain, SE = se, TOL = tol, optimizer = optimizer)

  values <- mod2values(model)
  rows <- mirt_rows(values, table, colnames(data))
  read <- function(what) extract.mirt(model, what)
  covariance <- covariance_rows <- NULL
  if (se && !is.null(rownames(read("vcov")))) {
    covariance <- read("vcov")
    # A name such as "a1.1.27" ends in the numbers of the parameters that it stands for.
    numbers <- as.integer(sub("^[^.]+[.]([0-9]+).*$", "\\1", rownames(covariance)))
    covariance_rows <- match(numbers, values$parnum[rows]) - 1
  }
  columns <- function(...) as.list(as.data.frame(coef(model, simplify = TRUE, ...)$items))
  list(
    model = pack(model), values = values$value[rows],
    coef = columns(), irt_coef = columns(IRTpars = TRUE),
    loglik = read("logLik"), npar = read("nest"), aic = read("AIC"), bic = read("BIC"),
    converged = read("converged"), iterations = read("iterations"),
    covariance = covariance, covariance_rows = covariance_rows
  )
}

mirt_eap <- function(model, codes, quadpts, theta_lim) {
  suppressPackageStartupMessages(library(mirt))
  if (is.null(theta_lim)) theta_lim <- c(-6, 6)
  # fscores cuts a wider grid off at max_theta.
  scores <- fscores(unpack(model), response.pattern = item_matrix(codes), quadpts = quadpts,
                    theta_lim = theta_lim, max_theta = max(20, abs(theta_lim)), verbose = FALSE)
  scores[, c("F1", "SE_F1"), drop = FALSE]
}
