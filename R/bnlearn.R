# Learn a Gaussian network by bnlearn. In each matrix, [i, j] stands for the arc i -> j.

run <- function(...) {
  # The residual methods raise the penalty on purpose.
  withCallingHandlers(fit(...), warning = function(warning) {
    if (grepl("non-standard penalty", conditionMessage(warning))) invokeRestart("muffleWarning")
  })
}

fit <- function(x, algorithm, penalty, required, forbidden, max_parents, resamples, seed) {
  nodes <- sprintf("v%d", seq_len(ncol(x)))
  data <- stats::setNames(as.data.frame(x), nodes)
  arcs <- function(marked) {
    ends <- which(marked == 1, arr.ind = TRUE)
    if (nrow(ends) > 0) data.frame(from = nodes[ends[, 1]], to = nodes[ends[, 2]])
  }
  # Left unnamed, the score would depend on what the data look like.
  settings <- list(
    score = "bic-g", k = penalty, maxp = max_parents,
    whitelist = arcs(required), blacklist = arcs(forbidden)
  )
  learn <- switch(algorithm, hc = bnlearn::hc, tabu = bnlearn::tabu)
  network <- do.call(learn, c(list(data), settings))
  result <- list(
    dag = bnlearn::amat(network)[nodes, nodes],
    score = bnlearn::score(network, data, type = "bic-g", k = penalty)
  )
  if (resamples > 0) {
    set.seed(seed)
    pairs <- bnlearn::boot.strength(
      data, R = resamples, algorithm = algorithm, algorithm.args = settings
    )
    result$strength <- matrix(0, ncol(x), ncol(x), dimnames = list(nodes, nodes))
    result$strength[cbind(pairs$from, pairs$to)] <- pairs$strength
    result$threshold <- attr(pairs, "threshold")
  }
  result
}
