print(reference)
if (!file.exists("answer_as_read.csv")) {
  cat("The port gave no usable answer. See diagnosis.txt.\n")
  quit(status = 1)
}
answer <- as.matrix(read.csv("answer_as_read.csv", check.names = FALSE)[colnames(reference)])
print(answer)
gap <- max(abs(answer - reference)[is.finite(reference)], na.rm = TRUE)
if (file.exists("limits.csv")) {  # where the reference is out of range, a side of it is enough
  limits <- read.csv("limits.csv")
  score <- intersect(c("F1", "norm"), colnames(reference))
  outside <- pmax(limits$low - answer[, score], answer[, score] - limits$high, na.rm = TRUE)
  gap <- max(gap, outside[!is.finite(reference[, score])], na.rm = TRUE)
}
cat("The largest difference is", gap, "where", allowed, "is allowed.\n")
quit(status = gap > allowed)
