# Two-stage least squares by ivreg. `z` and `x` are matrices, and `x` may have no columns.

run <- function(y, w, z, x, weights = NULL, clusters = NULL) {
  x <- cbind(1, x)
  fit <- ivreg::ivreg(y ~ 0 + w + x | 0 + z + x, weights = weights)
  # ivreg's own errors are classical.
  robust <- if (is.null(clusters)) {
    sandwich::sandwich(fit)
  } else {
    sandwich::vcovCL(fit, cluster = clusters, type = "HC1")
  }
  tests <- summary(fit, diagnostics = TRUE)$diagnostics
  list(
    estimate = stats::coef(fit)[["w"]],
    variance = robust["w", "w"],
    classical_variance = stats::vcov(fit)["w", "w"],
    first_stage_f = tests["Weak instruments", "statistic"],
    wu_hausman = tests["Wu-Hausman", "statistic"],
    wu_hausman_p_value = tests["Wu-Hausman", "p-value"]
  )
}
