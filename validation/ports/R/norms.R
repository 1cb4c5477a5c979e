library(cNORM)
cells <- unique(data[order(data$group, data$raw), c("group", "raw")])
norm <- switch(
  method,
  conventional = {
    ranked <- rankByGroup(raw = data$raw, group = data$group, weights = weights)
    ranked$normValue[match(paste(cells$group, cells$raw), paste(ranked$group, ranked$raw))]
  },
  cnorm = {
    fit <- cnorm(raw = data$raw, group = data$group, weights = weights, plot = FALSE)
    predictNorm(cells$raw, cells$group, fit, 25, 75)
  },
  betabinomial = {
    fit <- cnorm.betabinomial(data$group, data$raw, weights = weights, plot = FALSE)
    predict(fit, cells$group, cells$raw)
  }
)
if (method != "conventional") norm[abs(norm - 50) > 25 - 1e-6] <- NA
reference <- cbind(as.matrix(cells), norm)
