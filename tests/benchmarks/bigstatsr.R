# bigstatsr's lasso in given outer folds: Rscript bigstatsr.R BED FOLDER, as in polygenic_lasso.py.
# Writes the held-out predictions, and prints the CPU seconds without reading and imputing.
suppressMessages(library(bigsnpr))
invisible(bigparallelr::set_blas_ncores(1))
arguments <- commandArgs(TRUE)
people <- read.csv(file.path(arguments[2], "people.csv"))
covariates <- as.matrix(people[-(1:2)])
is_status <- names(people)[1] == "status"
y <- people[[1]] - is_status
fit <- if (is_status) big_spLogReg else big_spLinReg

backing <- file.path(arguments[2], "calls")
calls <- snp_attach(snp_readBed(arguments[1], backing))$genotypes
X <- snp_fastImputeSimple(calls, "mean2") # on all rows, as its users do

set.seed(0)
start <- proc.time()
predictions <- numeric(length(y))
for (fold in unique(people$fold)) {
  train <- which(people$fold != fold)
  test <- which(people$fold == fold)
  model <- fit(X, y[train], train,
    covar.train = covariates[train, ], pf.covar = rep(0, ncol(covariates)), K = 5, warn = FALSE
  )
  predictions[test] <- predict(model, X, test, covar.row = covariates[test, ])
}
cat(sum((proc.time() - start)[1:2]))
write(predictions, file.path(arguments[2], "predictions.txt"), ncolumns = 1)
unlink(paste0(backing, c(".bk", ".rds")))
