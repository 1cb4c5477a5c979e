library(mirt)
items <- read.csv("items.csv", check.names = FALSE)[-1]
sizes <- pmax(rowSums(!is.na(items[grep("^[db][1-9]", names(items))])) + 1, 2)
# mirt builds a model on data, so it gets rows that show every code.
shown <- `colnames<-`(outer(0:max(sizes), sizes, `%%`), paste0("item", seq_along(sizes)))
if (itemtype == "rsm") itemtype <- "gpcmIRT"
pars <- mirt(shown, 1, itemtype, pars = "values")
row <- match(pars$item, colnames(shown))
values <- as.matrix(items)[cbind(row, match(pars$name, names(items)))]
pars$value <- ifelse(is.na(values), pars$value, values)
pars$est <- FALSE
model <- mirt(shown, 1, itemtype, pars = pars, TOL = NaN, verbose = FALSE)
patterns <- rbind(`colnames<-`(as.matrix(data), colnames(shown)), shown[1:2, ])
reference <- fscores(model, method = method, response.pattern = patterns, verbose = FALSE,
                     quadpts = 601 + ncol(data), theta_lim = c(-12, 12))
reference <- reference[seq_len(nrow(data)), c("F1", "SE_F1"), drop = FALSE]
