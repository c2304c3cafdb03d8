# An instrumental forest by grf. Predictions and residuals are out of bag.

run <- function(y, w, z, x, trees, seed, threads, weights = NULL, clusters = NULL) {
  if (ncol(x) == 0) {
    x <- matrix(0, nrow = length(y))
  }
  forest <- grf::instrumental_forest(
    X = x, Y = y, W = w, Z = z, num.trees = trees, sample.weights = weights,
    clusters = clusters, seed = seed, num.threads = threads
  )
  rows <- stats::predict(forest, estimate.variance = TRUE, num.threads = threads)
  set.seed(seed) # the average fits one more forest, which takes its seed from R
  list(
    y_residuals = y - forest$Y.hat,
    w_residuals = w - forest$W.hat,
    z_residuals = z - forest$Z.hat,
    effects = rows$predictions,
    variances = rows$variance.estimates,
    doubly_robust = if (all(z %in% 0:1)) grf::average_treatment_effect(forest)
  )
}
