# Run a shim, and turn its result, warnings and errors into one plain list.

# Doubles only, because an integer or logical NA would reach Python as a large negative number.
plain <- function(value) {
  if (is.list(value)) {
    return(lapply(Filter(Negate(is.null), value), plain))
  }
  if (is.character(value)) {
    return(enc2utf8(as.vector(value)))
  }
  structure(as.double(value), dim = dim(value))
}

why_unavailable <- function(package) {
  if (!nzchar(system.file(package = package))) {
    return(sprintf("The R package %s is not installed.", package))
  }
  tryCatch({
    loadNamespace(package)
    NULL
  }, error = function(error) {
    sprintf("The R package %s cannot be loaded: %s.", package, conditionMessage(error))
  })
}

dispatch <- function(request) {
  problems <- unlist(lapply(request$packages, why_unavailable))
  if (length(problems) > 0) {
    return(plain(list(unavailable = problems[1])))
  }
  seen <- new.env()
  seen$warnings <- character()
  outcome <- withCallingHandlers(
    tryCatch({
      shim <- new.env(parent = globalenv())
      sys.source(request$file, envir = shim, keep.source = FALSE)
      list(values = plain(do.call(shim$run, request$arguments)))
    }, error = function(error) list(error = conditionMessage(error))),
    warning = function(warning) {
      seen$warnings <- union(seen$warnings, conditionMessage(warning))
      invokeRestart("muffleWarning")
    }
  )
  versions <- c(list(R = format(getRversion())), Map(getNamespaceVersion, request$packages))
  plain(c(outcome, list(warnings = seen$warnings, versions = versions)))
}
