# Time bnlearn on a CSV file, and print the seconds and one number that describes the result.
#   Rscript bnlearn_peer.R hc FILE      one hill-climb; the number is its BIC
#   Rscript bnlearn_peer.R loop FILE    Algorithm 1 with no bootstrap; the number counts latents

arguments <- commandArgs(trailingOnly = TRUE)
observed <- utils::read.csv(arguments[2])
invisible(loadNamespace("bnlearn"))
set.seed(1)

learn <- function(data, hidden) {
  banned <- if (length(hidden)) expand.grid(from = names(data), to = hidden, stringsAsFactors = FALSE)
  bnlearn::hc(data, score = "bge", prior = "vsp", blacklist = banned[banned$from != banned$to, ])
}

scaled_residuals <- function(graph, data) {
  fit <- bnlearn::bn.fit(graph, data)
  scale(sapply(names(observed), function(node) {
    weights <- stats::coef(fit[[node]])
    parents <- intersect(names(weights), names(observed))
    rest <- data[[node]] - as.matrix(data[parents]) %*% weights[parents]
    2 * stats::pnorm(scale(rest)) - 1
  }))
}

count_components <- function(residuals) {
  shares <- function(x) eigen(stats::cor(x), only.values = TRUE)$values / ncol(x)
  null <- replicate(100, shares(apply(residuals, 2, sample)))
  centre <- rowMeans(null)
  size <- centre * (1 - centre) / apply(null, 1, stats::var) - 1
  chance <- stats::pbeta(shares(residuals), centre * size, (1 - centre) * size, lower.tail = FALSE)
  min(sum(cumprod(chance < 0.05 / ncol(residuals))), ncol(residuals) %/% 10)
}

algorithm_one <- function() {
  standard <- data <- as.data.frame(scale(observed))
  fit_of <- function(graph, data) {
    sum(bnlearn::score(graph, data, type = "bic-g", by.node = TRUE)[names(observed)])
  }
  graph <- learn(data, character())
  best <- fit_of(graph, data)
  found <- 0
  for (round in 1:5) {
    residuals <- scaled_residuals(graph, data)
    k <- count_components(residuals)
    if (k == 0) break
    scores <- scale(stats::prcomp(residuals, rank. = k)$x)
    data <- cbind(standard, scores)
    graph <- learn(data, colnames(scores))
    if (fit_of(graph, data) < best + 1) break
    best <- fit_of(graph, data)
    found <- k
  }
  found
}

seconds <- system.time(
  result <- if (arguments[1] == "hc") bnlearn::hc(observed, score = "bic-g") else algorithm_one()
)[["elapsed"]]
if (arguments[1] == "hc") result <- bnlearn::score(result, observed, type = "bic-g")
cat(sprintf("%.4f %.6f\n", seconds, result))
