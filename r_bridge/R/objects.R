# Models as R's users know them, under their own names.

with_errors_of <- function(part, numbers, errors) {
  attr(part, "SEpar") <- errors[match(attr(part, "parnum"), numbers)]
  part
}

# `covariance` is on mirt's scale. `place_of` gives the row in it of each of the `numbers`.
with_covariance <- function(model, covariance, numbers, place_of) {
  values <- mod2values(model)
  members <- split(numbers[place_of > 0], place_of[place_of > 0])
  names <- vapply(members, function(own) {
    paste(c(sub("^F1_", "", values$name[match(own[1], values$parnum)]), own), collapse = ".")
  }, "")
  model@vcov <- matrix(covariance, length(names), dimnames = list(unname(names), unname(names)))
  model@Options$SE <- TRUE
  model@Options$SE.type <- "Oakes"
  errors <- c(NA, sqrt(diag(model@vcov)))[place_of + 1]
  in_group <- function(own) {
    own@ParObjects$pars <- lapply(own@ParObjects$pars, with_errors_of, numbers, unname(errors))
    own
  }
  if (methods::is(model, "MultipleGroupClass")) {
    model@ParObjects$pars <- lapply(model@ParObjects$pars, in_group)
    return(model)
  }
  if (length(model@ParObjects$lrPars)) {
    model@ParObjects$lrPars <- with_errors_of(model@ParObjects$lrPars, numbers, unname(errors))
  }
  in_group(model)
}

# mirt takes a histogram as given, and so does not count its weights.
with_count <- function(model, npar) {
  deviance <- -2 * model@Fit$logLik
  counted <- round((model@Fit$AIC - deviance) / 2)
  if (!isTRUE(npar != counted & counted > 0)) return(model)
  for (name in intersect(c("AIC", "SABIC", "HQ", "BIC"), names(model@Fit))) {
    model@Fit[[name]] <- deviance + (model@Fit[[name]] - deviance) * npar / counted
  }
  model@Fit$df <- model@Fit$df - (npar - counted)
  model@Model[intersect(c("nest", "nestpars"), names(model@Model))] <- as.integer(npar)
  model
}

mirt_object <- function(fit, factors, covariance, place_of, dropped, converged, iterations, npar,
                        kept) {
  reply <- do.call(mirt_fit, fit)
  model <- with_count(unpack(reply$model), npar)
  if (!is.null(covariance)) model <- with_covariance(model, covariance, reply$numbers, place_of)
  model@Model$factorNames <- factors
  if (methods::is(model, "MultipleGroupClass")) {
    for (group in seq_along(model@ParObjects$pars)) model@ParObjects$pars[[group]]@Model$factorNames <- factors
  }
  model@Data$completely_missing <- as.integer(dropped)  # fscores puts these rows back
  model@OptimInfo[c("converged", "iter")] <- list(converged, as.integer(iterations))
  model@Call <- quote(pyirt())
  attr(model, "pyirt") <- kept
  pack(model)
}

psychotools_object <- function(kind, codes, items, weights, npar) {
  data <- `colnames<-`(item_matrix(codes), items)
  pack(conditional_model(kind, data, weights, npar, 1e-8))
}

session_save <- function(object, path) saveRDS(unpack(object), path)
