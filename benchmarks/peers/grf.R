# Rscript grf.R FOLDER TREES NODE_SIZE STABILIZE THREADS
# FOLDER holds row-major doubles, with profit already centred. Each arm's effect is written beside them.
arguments <- commandArgs(trailingOnly = TRUE)
option <- setNames(as.integer(arguments[-1]), c("trees", "node_size", "stabilize", "threads"))
path <- function(name) file.path(arguments[1], name)
doubles <- function(name) readBin(path(name), "double", file.size(path(name)) / 8)

profit <- doubles("profit")
features <- matrix(doubles("features"), nrow = length(profit), byrow = TRUE)
customers <- matrix(doubles("customers"), ncol = ncol(features), byrow = TRUE)

forest <- grf::multi_arm_causal_forest(
  features, profit, factor(doubles("arm")),
  Y.hat = rep(0, length(profit)), W.hat = doubles("shares"),
  num.trees = option[["trees"]], mtry = ceiling(sqrt(ncol(features))), sample.fraction = 0.5, honesty = TRUE,
  min.node.size = option[["node_size"]], stabilize.splits = option[["stabilize"]] == 1,
  ci.group.size = 1, compute.oob.predictions = FALSE, num.threads = option[["threads"]], seed = 1
)
effects <- predict(forest, customers, num.threads = option[["threads"]])$predictions[, , 1]
writeBin(as.vector(t(effects)), path("effects"))
