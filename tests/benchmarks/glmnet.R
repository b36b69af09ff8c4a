# Nested cv.glmnet on the arrays in a folder. Prints seconds, then each fold's penalty and score.
suppressMessages(library(glmnet))
read <- function(name) {
  path <- file.path(commandArgs(TRUE)[1], name)
  readBin(path, "double", file.size(path) / 8)
}
y <- read("y")
w <- read("weights")
X <- matrix(read("X"), length(y))
folds <- matrix(read("folds"), length(y))
lambda <- read("alpha")

branch <- function(k) {
  train <- folds[, k] > 0
  fit <- cv.glmnet(X[train, ], y[train], weights = w[train], lambda = lambda,
                   foldid = folds[train, k], standardize = FALSE)
  if (all(train)) return(NULL)
  predicted <- predict(fit, X[!train, ], s = "lambda.min")
  c(fit$lambda.min, -weighted.mean((y[!train] - predicted)^2, w[!train]))
}
start <- Sys.time()
results <- parallel::mclapply(1:ncol(folds), branch, mc.cores = parallel::detectCores())
cat(as.numeric(Sys.time() - start, units = "secs"), "\n")
for (result in results) if (!is.null(result)) cat(sprintf("%.17g", result), "\n")
