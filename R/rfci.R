# A partial ancestral graph by pcalg's RFCI. marks[i, j] is the mark at j.

run <- function(correlation, n, alpha, majority, max_conditioning, gaps, joined) {
  fit <- pcalg::rfci(
    suffStat = list(C = correlation, n = n),
    indepTest = pcalg::gaussCItest,
    alpha = alpha,
    labels = sprintf("v%d", seq_len(ncol(correlation))),
    fixedGaps = gaps == 1,
    fixedEdges = joined == 1,
    m.max = max_conditioning,
    maj.rule = majority
  )
  list(marks = fit@amat)
}
