# dnest run examples/diabetes.yaml
#
# How well do ten baseline measurements predict the progression of diabetes a year later?
# The data are those of Efron, Hastie, Johnstone and Tibshirani (2004), as scikit-learn bundles them.

data: diabetes.csv  # relative to this file
target: progression
stratify: progression  # every fold gets its share of low and high values

# Every step is fitted inside the folds. `model: [ridge, lasso]` would use presets instead.
pipeline:
  scale: sklearn.preprocessing.StandardScaler
  model: {class: sklearn.linear_model.ElasticNet, max_iter: 10000}

grid:
  model__alpha: {log: [1e-2, 1e2], n: 20}
  model__l1_ratio: {linear: [0.5, 1], n: 3}

metric: [rmse, r2]  # the first selects
outer: 5
inner: 5
seed: 0

# Of the candidates within one standard error of the best, take the most penalized.
rule: one-se
simplest: {model__alpha: high}

# out: diabetes-run  # saves the run and its final model
