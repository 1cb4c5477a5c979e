# Lets mirt read model syntax itself, which the bridge never asks of it.
fit_syntax <- function(codes, syntax, itemtype, groups = NULL) {
  library(mirt)
  data <- item_matrix(codes)
  # Newton's M-step converges fully, but knows no bounds.
  optimizer <- if (grepl("BOUND", syntax)) "nlminb" else "NR"
  settings <- list(itemtype = itemtype, TOL = 1e-8, optimizer = optimizer, verbose = FALSE,
                   technical = list(NCYCLES = 5000))
  model <- if (is.null(groups)) {
    do.call(mirt, c(list(data, syntax), settings))
  } else {
    do.call(multipleGroup, c(list(data, syntax, groups), settings))
  }
  values <- mod2values(model)
  list(npar = extract.mirt(model, "nest"), estimates = values$value[values$est])
}
