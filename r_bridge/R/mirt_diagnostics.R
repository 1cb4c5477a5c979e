# mirt's diagnostics. `codes` holds the rows to be judged, which need not be those of the fit.

# The same model and parameters, holding other rows. Only M2 needs the constraints.
mirt_holding <- function(model, codes, groups = NULL, afresh = FALSE, constrain = NULL) {
  data <- item_matrix(codes)
  read <- function(what) extract.mirt(model, what)
  is_same <- is.null(groups) && identical(as.double(read("data")), as.double(data))
  if (is_same && !afresh) return(model)
  options <- list(
    itemtype = read("itemtype"), pars = mod2values(model), TOL = NaN, verbose = FALSE,
    technical = list(customK = read("K"), MAXQUAD = Inf)
  )
  if (length(constrain)) options$constrain <- constrain
  options <- c(list(quote(data), model_of(model)), options)
  if (is.null(groups)) return(do.call(mirt, options))
  groups <- factor(group_names(groups))
  do.call(multipleGroup, c(options, list(group = quote(groups))))
}

mirt_judging <- function(model, group, codes) mirt_holding(mirt_group(model, group), codes)

mirt_item_curves <- function(model, group, kind, theta, items) {
  model <- mirt_group(model, group)
  curve <- switch(kind, probability = probtrace, information = iteminfo, score = expected.item)
  do.call(cbind, lapply(items, function(item) curve(extract.item(model, item), as.matrix(theta))))
}

mirt_test_curve <- function(model, group, kind, theta, items) {
  model <- mirt_group(model, group)
  if (kind == "information") return(testinfo(model, as.matrix(theta), which.items = items))
  expected.test(model, as.matrix(theta), mins = FALSE, which.items = items)
}

mirt_marginal_rxx <- function(model, group, items) {
  model <- mirt_group(model, group)
  if (length(items) < extract.mirt(model, "nitems")) {
    stop("marginal_rxx needs estimates of every item in every group. Use a fit of pyirt.")
  }
  marginal_rxx(model)
}

mirt_summary <- function(model, group, rotate) {
  found <- summary(mirt_group(model, group), rotate = rotate, digits = 16, verbose = FALSE)
  list(loadings = unclass(found$rotF), h2 = as.double(found$h2), correlations = unclass(found$fcor))
}

mirt_empirical_rxx <- function(scores, t_as_x) {
  colnames(scores) <- c("F1", "SE_F1")
  mirt::empirical_rxx(scores, T_as_X = t_as_x)
}

mirt_s_x2 <- function(model, group, codes) {
  model <- mirt_judging(model, group, codes)
  found <- as.list(itemfit(model, "S_X2"))
  # Without degrees of freedom mirt reports either 0 or NaN of them.
  found$df.S_X2[is.na(found$S_X2)] <- NA
  found[c("S_X2", "df.S_X2", "RMSEA.S_X2", "p.S_X2")]
}

mirt_infit <- function(model, group, codes, theta) {
  model <- mirt_judging(model, group, codes)
  found <- itemfit(model, "infit", Theta = as.matrix(theta))
  as.list(found)[c("outfit", "z.outfit", "infit", "z.infit")]
}

mirt_personfit <- function(model, group, codes, theta) {
  model <- mirt_judging(model, group, codes)
  as.list(personfit(model, Theta = as.matrix(theta)))
}

mirt_q3 <- function(model, group, codes, theta) {
  model <- mirt_judging(model, group, codes)
  unclass(residuals(model, "Q3", Theta = as.matrix(theta), verbose = FALSE))
}

mirt_ld <- function(model, group, codes) {
  # The pattern counts of an extracted group do not match its rows, and LD reads them.
  model <- mirt_holding(mirt_group(model, group), codes, afresh = TRUE)
  unclass(residuals(model, "LD", verbose = FALSE))
}

or_na <- function(columns, names) {
  sapply(names, function(name) if (name %in% names(columns)) columns[[name]] else NA,
         simplify = FALSE)
}

mirt_m2 <- function(model, codes, groups, type, ci) {
  suppressPackageStartupMessages(library(mirt))
  model <- unpack(model)
  model <- mirt_holding(model, codes, if (max(groups) > 1) groups,
                        constrain = extract.mirt(model, "constrain"))
  found <- as.list(M2(model, type = type, CI = ci))
  starting <- function(prefix) unlist(found[startsWith(names(found), prefix)])
  srmsr <- c(starting("SRMSR"), rep(NA, max(groups)))[seq_len(max(groups))]
  c(found[c("M2", "df", "p", "RMSEA")], list(interval = starting("RMSEA_"), SRMSR = srmsr),
    or_na(found, c("TLI", "CFI")))
}

# `codes` has the user's code for each item and category.
mirt_itemstats <- function(categories, codes) {
  data <- item_matrix(categories)
  data[] <- codes[cbind(c(col(data)), c(data) + 1)]
  found <- mirt::itemstats(data)
  overall <- or_na(found$overall, c(
    "N.complete", "N", "mean_total.score", "sd_total.score", "ave.r", "sd.r", "alpha", "SEM.alpha"
  ))
  if (is.na(overall$N.complete)) overall$N.complete <- overall$N
  by_item <- or_na(
    found$itemstats, c("N", "K", "mean", "sd", "total.r", "total.r_if_rm", "alpha_if_rm")
  )
  shares <- as.matrix(as.data.frame(found$proportions))
  levels <- suppressWarnings(as.double(colnames(shares)))
  shares <- shares[cbind(seq_len(nrow(codes)), match(cbind(codes, NA), levels))]
  shares[is.na(shares)] <- 0
  list(overall = overall, by_item = lapply(by_item, rep_len, nrow(codes)),
       shares = matrix(shares, nrow(codes)))
}

mirt_key2binary <- function(choices, key, score_missing) {
  key[is.nan(key)] <- NA
  mirt::key2binary(item_matrix(choices), key, score_missing = score_missing)
}
