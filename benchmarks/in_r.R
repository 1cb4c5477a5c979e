# Times R's own calls inside R, so that the bridge adds nothing to them.

median_seconds <- function(work, budget = 3) {
  times <- numeric()
  while (sum(times) < budget || (length(times) < 3 && times[1] < 5)) {
    started <- Sys.time()
    work()
    times <- c(times, as.numeric(Sys.time() - started, units = "secs"))
  }
  stats::median(times)
}

time_mirt <- function(codes, itemtype, task) {
  library(mirt)
  mirt(expand.table(LSAT7), 1, verbose = FALSE)
  data <- item_matrix(codes)
  model <- NULL
  fit <- function() model <<- mirt(data, 1, itemtype, SE = task == "se", verbose = FALSE)
  score <- function() switch(
    task, S_X2 = itemfit(model), M2 = M2(model),
    fscores(model, task, full.scores.SE = TRUE, verbose = FALSE)
  )
  scoring <- !task %in% c("fit", "se")
  if (scoring) fit()
  seconds <- median_seconds(if (scoring) score else fit)
  values <- mod2values(model)
  list(seconds = seconds, estimates = values$value[values$est])
}

time_groups <- function(codes, groups, weights) {
  library(mirt)
  data <- item_matrix(codes)
  model <- NULL
  seconds <- median_seconds(function() {
    model <<- multipleGroup(data, 1, factor(group_names(groups)), itemtype = "gpcm",
                            invariance = c("slopes", "intercepts"), survey.weights = weights,
                            verbose = FALSE)
  })
  list(seconds = seconds, loglik = extract.mirt(model, "logLik"))
}

time_dif <- function(codes, groups) {
  library(mirt)
  data <- item_matrix(codes)
  model <- multipleGroup(data, 1, factor(group_names(groups)), verbose = FALSE,
                         invariance = c(colnames(data), "free_means", "free_var"))
  median_seconds(function() DIF(model, c("a1", "d"), scheme = "drop", verbose = FALSE))
}

prepare_calls <- function(codes, covariates) {
  library(mirt)
  data <- item_matrix(codes)
  people <- covariate_frame(covariates)
  model <- mirt(data, 1, SE = TRUE, verbose = FALSE)
  items <- coef(model, simplify = TRUE)$items
  contrast <- matrix(c(1, 0, -1, rep(0, 2 * ncol(data) - 3)), 1)
  fixed <- mod2values(model)
  fixed$est[fixed$item %in% colnames(data)[1:8]] <- FALSE
  fixed$est[fixed$item == "GROUP"] <- TRUE
  fixed$value[fixed$est] <- mirt(data, 1, pars = "values")$value[fixed$est]
  calls <<- list(
    "latent regression" = function() {
      mirt(data, 1, covdata = people, formula = ~ x1 + x2, verbose = FALSE)
    },
    "empirical histogram" = function() mirt(data, 1, dentype = "empiricalhist", verbose = FALSE),
    "fixed-item calibration" = function() mirt(data, 1, pars = fixed, verbose = FALSE),
    "sandwich errors" = function() mirt(data, 1, SE = TRUE, SE.type = "sandwich", verbose = FALSE),
    "intervals of difficulties" = function() coef(model, IRTpars = TRUE),
    "Wald test" = function() wald(model, contrast),
    "EAPsum scores" = function() fscores(model, "EAPsum", full.scores.SE = TRUE, verbose = FALSE),
    "5 plausible values" = function() fscores(model, plausible.draws = 5, verbose = FALSE),
    "simdata" = function() simdata(items[, "a1"], items[, "d"], nrow(data), "dich"),
    "test information" = function() testinfo(model, matrix(seq(-4, 4, length.out = 201))),
    "infit and outfit" = function() itemfit(model, "infit"),
    "person fit" = function() personfit(model),
    "Q3" = function() residuals(model, "Q3", verbose = FALSE),
    "LD" = function() residuals(model, "LD", verbose = FALSE),
    "itemstats" = function() itemstats(data)
  )
  NULL
}

time_call <- function(name) median_seconds(calls[[name]], budget = 1)

time_reading <- function(path) {
  median_seconds(function() if (endsWith(path, ".csv")) utils::read.csv(path) else readRDS(path), 1)
}

write_rds <- function(codes, path) saveRDS(as.data.frame(item_matrix(codes)), path)

time_conditional <- function(model, codes) {
  data <- item_matrix(codes)
  call <- getExportedValue("psychotools", model)
  fit <- NULL
  list(seconds = median_seconds(function() fit <<- call(data)), loglik = stats::logLik(fit))
}

time_cnorm <- function(raw, group, age) {
  median_seconds(function() {
    cNORM::predictNorm(raw, age, cNORM::cnorm(raw, group, plot = FALSE), silent = TRUE)
  })
}

time_norming <- function(name, raw, group, age) {
  library(cNORM)
  grDevices::pdf(NULL)
  set.seed(1)
  taylor <- cnorm(raw, group, plot = FALSE)
  people <- data.frame(a = raw %% 2, b = seq_along(raw) %% 3)
  margins <- data.frame(
    var = rep(c("a", "b"), 2:3), level = c(0, 1, 0, 1, 2), prop = c(0.45, 0.55, 0.3, 0.3, 0.4)
  )
  median_seconds(budget = 1, switch(name,
    "sliding window" = function() cnorm(raw, age = age, width = 1, plot = FALSE),
    "raw table" = function() rawTable(9, taylor, pretty = FALSE),
    "cross-validation" = function() cnorm.cv(taylor$data, repetitions = 1, max = 6, pCutoff = 0.05),
    "beta-binomial" = function() cnorm.betabinomial(age, raw, 228, plot = FALSE),
    "sinh-arcsinh" = function() cnorm.shash(age, raw, plot = FALSE),
    "conventional" = function() rankByGroup(raw = raw, group = group),
    "raking" = function() computeWeights(people, margins)
  ))
}

time_mixed <- function(formula, columns, survey) {
  data <- as.data.frame(columns)
  formula <- stats::as.formula(formula)
  if (survey) library(WeMix)
  median_seconds(budget = 1, function() {
    if (survey) mix(formula, data, c("weight", "upper")) else lme4::lmer(formula, data, weights = weight)
  })
}

# `model` is syntax, a number of factors, or each item's specific factor.
time_factors <- function(codes, model, method = "EM") {
  library(mirt)
  data <- item_matrix(codes)
  fit <- NULL
  seconds <- median_seconds(function() {
    fit <<- if (length(model) > 1) bfactor(data, model, verbose = FALSE)
            else mirt(data, model, method = method, verbose = FALSE)
  })
  values <- mod2values(fit)
  list(seconds = seconds, estimates = values$value[values$est])
}
