script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
if (length(script)) setwd(dirname(gsub("~+~", " ", script, fixed = TRUE)))
data <- read.csv("data.csv", check.names = FALSE)
weights <- data[["weight"]]
data[["weight"]] <- NULL

# The R packages fail on empty rows, rows without weight and constant items.
usable <- function() {
  rows <- rowSums(!is.na(data)) > 0 & (if (is.null(weights)) TRUE else weights > 0)
  varies <- vapply(data[rows, ], function(codes) length(unique(na.omit(codes))) > 1, TRUE)
  rows <- rows & rowSums(!is.na(data[varies])) > 0
  list(data = as.matrix(data[rows, varies]), weights = weights[rows], varies = varies)
}
with_constant_items <- function(table, varies) {
  table <- as.matrix(table)[ifelse(varies, cumsum(varies), NA), , drop = FALSE]
  `rownames<-`(table, names(data))
}
