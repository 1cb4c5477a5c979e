# Calls of any function, on models and plain data.

# The inverse of `as_sent`, for what Python cannot send as it is.
as_received <- function(value) {
  if (!is.list(value)) return(if (is.double(value)) replace(value, is.nan(value), NA) else value)
  parts <- lapply(unname(value$parts), as_received)
  switch(
    value$kind,
    object = unpack(value$content),
    logical = value$content == 1,
    list = stats::setNames(parts, value$names),
    frame = as.data.frame(stats::setNames(parts, value$names), optional = TRUE)
  )
}

as_sent <- function(value) {
  if (is.null(value)) return(NULL)
  if (is.factor(value)) value <- stats::setNames(as.character(value), names(value))
  keyed <- function(parts) stats::setNames(lapply(parts, as_sent), seq_along(parts))
  if (is.data.frame(value) && !any(vapply(value, function(x) is.list(x) || is.array(x), TRUE))) {
    rows <- if (.row_names_info(value) > 0) rownames(value)
    return(list(kind = "frame", parts = keyed(value), names = names(value), rows = rows))
  }
  if (typeof(value) %in% c("logical", "integer", "double", "character") && !isS4(value)) {
    labels <- if (is.matrix(value)) dimnames(value) else list(if (!is.array(value)) names(value))
    return(list(kind = typeof(value), content = as.vector(unclass(value)), shape = dim(value),
                rows = labels[[1]], names = if (length(labels) > 1) labels[[2]]))
  }
  is_list <- is.list(value) && (!is.object(value) || inherits(value, c("mirt_list", "htest", "data.frame")))
  if (is_list) return(list(kind = "list", parts = keyed(value), names = names(value)))
  text <- if (inherits(value, c("trellis", "ggplot"))) "a plot" else utils::capture.output(print(value))
  list(kind = "object", content = pack(value), class = class(value)[1], text = paste(text, collapse = "\n"))
}

# mirt ignores an argument that it does not know, so full_scores must become full.scores.
with_r_names <- function(arguments, called, name) {
  methods <- lapply(class(arguments[[1]]), function(kind) utils::getS3method(name, kind, TRUE))
  known <- unlist(lapply(c(called, Filter(is.function, methods)), function(f) names(formals(f))))
  given <- names(arguments)
  dotted <- gsub("_", ".", given)
  is_open <- !given %in% known & dotted != given
  if (any(unknown <- is_open & !dotted %in% known)) {
    warning(name, " names no argument ", paste(given[unknown], collapse = ", "),
            ", so R may ignore it. Pass a name with a dot as **{'a.b': value}.")
  }
  stats::setNames(arguments, ifelse(is_open & !unknown, dotted, given))
}

session_call <- function(package, name, arguments, figure) {
  suppressPackageStartupMessages(library(package, character.only = TRUE))
  called <- get0(name, as.environment(paste0("package:", package)), "function")
  if (is.null(called)) stop(package, " has no function ", name)
  arguments <- as_received(arguments)
  if (!is.null(names(arguments))) arguments <- with_r_names(arguments, called, name)
  if (is.null(figure)) grDevices::pdf(NULL) else switch(
    tolower(tools::file_ext(figure)),
    pdf = grDevices::pdf(gsub("%", "%%", figure)),
    png = grDevices::png(gsub("%", "%%", figure), 1050, 900, res = 150)
  )
  on.exit(grDevices::dev.off())
  # Calling by symbols keeps the data out of the calls that models store and errors print.
  place <- list2env(stats::setNames(arguments, paste0("x", seq_along(arguments))[seq_along(arguments)]))
  symbols <- stats::setNames(lapply(seq_along(arguments), function(n) as.name(paste0("x", n))), names(arguments))
  place$called <- called
  value <- eval(as.call(c(quote(called), symbols)), place)
  if (!is.null(figure) && inherits(value, c("trellis", "ggplot"))) print(value)
  as_sent(value)
}
