# Nested glmnet: Rscript glmnet.R FOLDER LIKELIHOOD KIND STANDARDIZE, as in `studies.Penalized`.
# Prints seconds, then each outer fold's winner and loss. The loop is cv.glmnet's, written out
# because a penalty given as C depends on each training set's size.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
likelihood <- arguments[2]
kind <- arguments[3]
read <- function(name) {
  path <- file.path(arguments[1], name)
  readBin(path, "double", file.size(path) / 8)
}
y <- read("y")
w <- read("weights")
X <- if (file.exists(file.path(arguments[1], "indptr"))) {
  sparseMatrix(i = read("indices"), p = read("indptr"), x = read("X"), index1 = FALSE)
} else {
  matrix(read("X"), length(y))
}
folds <- matrix(read("folds"), length(y))
values <- read("values")
glmnet.control(fdev = 0, devmax = 1)  # so that it tries every penalty

tweedie <- quasipoisson()  # with power 1.5
tweedie$variance <- function(mu) mu^1.5
tweedie$dev.resids <- function(y, mu, wt) 4 * wt * (sqrt(y) - sqrt(mu))^2 / sqrt(mu)
family <- switch(likelihood, gamma = Gamma("log"), tweedie = tweedie, likelihood)

row_losses <- function(y, eta) {
  switch(likelihood,
    gaussian = (y - eta)^2,
    binomial = log1p(exp(eta)) - y * eta,
    multinomial = apply(eta, 3, function(e) log(rowSums(exp(e))) - e[cbind(seq_along(y), y + 1)]),
    poisson = 2 * (y * (log(y + (y == 0)) - eta) - y + exp(eta)),
    gamma = 2 * (eta - log(y) + y * exp(-eta) - 1),
    tweedie = tweedie$dev.resids(y, exp(eta), 1))
}

# The held-out loss of the first k penalties. Shares of the largest are glmnet's own sequence.
losses <- function(train, held, k = length(values)) {
  k <- max(k, 3)
  path <- function(...) {
    glmnet(X[train, ], y[train], family, w[train], standardize = as.logical(arguments[4]), ...)
  }
  fit <- switch(kind,
    share = path(nlambda = k, lambda.min.ratio = values[k]),
    C = path(lambda = 1 / (values[1:k] * sum(train))),
    alpha = path(lambda = values[1:k]))
  found <- colSums(w[held] * row_losses(y[held], predict(fit, X[held, ]))) / sum(w[held])
  found[pmin(1:k, length(found))]  # a path may end early once nothing more is explained
}

branch <- function(k) {
  fold <- folds[, k]
  winner <- which.min(rowMeans(sapply(1:max(fold), function(j) losses(fold > 0 & fold != j, fold == j))))
  held <- if (all(fold > 0)) seq_along(y) <= 2 else fold == 0
  c(winner, losses(fold > 0, held, winner)[winner])
}
start <- Sys.time()
results <- parallel::mclapply(1:ncol(folds), branch, mc.cores = parallel::detectCores())
for (result in results) if (inherits(result, "try-error")) stop(result)
cat(as.numeric(Sys.time() - start, units = "secs"), "\n")
for (result in results[1:5]) cat(sprintf("%.17g", result), "\n")
