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

time_mirt <- function(codes, task) {
  library(mirt)
  mirt(expand.table(LSAT7), 1, verbose = FALSE)
  data <- item_matrix(codes)
  model <- NULL
  fit <- function() model <<- mirt(data, 1, SE = task == "se", verbose = FALSE)
  if (task == "eap") fit()
  seconds <- median_seconds(if (task == "eap") function() fscores(model, full.scores.SE = TRUE) else fit)
  list(seconds = seconds, estimates = t(coef(model, simplify = TRUE)$items[, c("a1", "d")]))
}

time_raschmodel <- function(codes) {
  data <- item_matrix(codes)
  median_seconds(function() psychotools::raschmodel(data))
}

time_cnorm <- function(raw, group, age) {
  median_seconds(function() {
    cNORM::predictNorm(raw, age, cNORM::cnorm(raw, group, plot = FALSE), silent = TRUE)
  })
}
