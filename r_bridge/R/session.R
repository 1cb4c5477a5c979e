# Runs the calls that arrive from Python, and answers questions about this R.

# A fitted model stays with its Python result as opaque bytes, and so survives a restart of R.
# The bytes travel as integers, which rpy2 copies in one go.
pack <- function(object) {
  bytes <- c(serialize(object, NULL, xdr = FALSE), raw(3))
  structure(readBin(bytes, "integer", length(bytes) %/% 4), class = "packed")
}

unpack <- function(packed) unserialize(writeBin(unclass(packed), raw()))

# Reduce a result to what the worker converts: named lists, doubles, strings, packed objects, NULL.
plain <- function(value) {
  if (inherits(value, "packed")) return(unclass(value))
  if (is.list(value)) return(lapply(value, plain))
  if (is.factor(value)) return(as.character(value))
  if (!is.numeric(value) && !is.logical(value)) return(value)
  structure(as.double(value), dim = dim(value))
}

dispatch <- function(name, arguments) {
  warnings <- character()
  reply <- tryCatch(
    withCallingHandlers(
      {
        # Calling by symbols keeps the data out of the calls that models store and errors print.
        symbols <- sapply(names(arguments), as.name, simplify = FALSE)
        call <- as.call(c(as.name(name), symbols))
        utils::capture.output(value <- eval(call, arguments, globalenv()))
        list(value = value)
      },
      warning = function(condition) {
        warnings <<- c(warnings, conditionMessage(condition))
        invokeRestart("muffleWarning")
      },
      message = function(condition) invokeRestart("muffleMessage")
    ),
    error = function(condition) list(error = conditionMessage(condition))
  )
  plain(c(reply, list(warnings = unique(warnings))))
}

# numpy marks a missing value as NaN, which psychotools does not take for NA.
item_matrix <- function(codes) {
  codes[is.nan(codes)] <- NA
  colnames(codes) <- paste0("item", seq_len(ncol(codes)), "_")
  codes
}

session_versions <- function(packages) {
  found <- packages[vapply(packages, function(name) nzchar(system.file(package = name)), TRUE)]
  c(
    list(R = as.character(getRversion()), rpy2 = rpy2_version),
    sapply(found, function(name) utils::packageDescription(name)$Version, simplify = FALSE)
  )
}

# `path` leads into a list or data frame, such as the matrix `solved` inside MathExam14W.
session_dataset <- function(package, path) {
  place <- new.env()
  utils::data(list = path[1], package = package, envir = place)
  value <- get(path[1], envir = place, inherits = FALSE)
  for (part in path[-1]) value <- value[[part]]
  if (is.null(value)) stop("The data set has no part ", paste(path[-1], collapse = "$"))
  if (is.matrix(value)) value <- unclass(value)
  Filter(function(column) is.null(dim(column)), as.list(as.data.frame(value, optional = TRUE)))
}

# Returns why the packages could not be looked up, or NULL.
session_install <- function(packages, repository) {
  if (is.null(repository)) {
    repository <- unname(getOption("repos")["CRAN"])
    if (is.na(repository) || repository == "@CRAN@") {
      repository <- utils::getCRANmirrors(local.only = TRUE)$URL[1]
    }
  }
  index <- try(
    suppressWarnings(utils::available.packages(repos = repository, type = "source")), silent = TRUE
  )
  if (!is.matrix(index) || nrow(index) == 0) return("CRAN could not be reached")
  offered <- intersect(packages, rownames(index))
  if (length(offered)) utils::install.packages(
    offered, lib = .Library, repos = repository, available = index, type = "source", quiet = TRUE
  )
  NULL
}
