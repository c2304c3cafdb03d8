# Two-stage estimation by ivtools, with a linear first stage and a linear or logistic outcome.

run <- function(y, w, z, x, logistic, control_function, weights = NULL, clusters = NULL) {
  colnames(z) <- sprintf("z%d", seq_len(ncol(z)))
  colnames(x) <- sprintf("x%d", seq_len(ncol(x)))
  data <- data.frame(y = y, w = w, z, x)
  data$cluster <- clusters
  # The quasi family gives the same fit, and does not object to sampling weights.
  family <- if (logistic) stats::quasibinomial() else stats::gaussian()

  # ivglm evaluates the outcome's call again, so the call must hold values rather than names.
  fit_glm <- function(response, terms, family) {
    formula <- stats::reformulate(terms, response)
    do.call(stats::glm, list(formula = formula, family = family, data = data, weights = weights))
  }
  outcome <- fit_glm("y", c("w", colnames(x)), family)
  fit <- ivtools::ivglm(
    estmethod = "ts",
    fitX.LZ = fit_glm("w", c(colnames(z), colnames(x)), stats::gaussian()),
    fitY.LX = outcome,
    data = data,
    ctrl = control_function,
    clusterid = if (!is.null(clusters)) "cluster"
  )
  list(
    estimate = fit$est[["w"]],
    variance = fit$vcov["w", "w"],
    converged = fit$converged,
    naive_estimate = stats::coef(outcome)[["w"]],
    risks = if (logistic) stats::fitted(fit$fitY.LX)
  )
}
