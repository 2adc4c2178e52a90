# Three methods from outside augbench, against SMOTE, on the real shipped tables.
name: outside-methods
plugins: [forest_diffusion.py]
datasets:
  - breast_cancer
  - covid_testing
  - haberman
  - heart_cleveland
  - hepatitis
  - hypothyroid
  - mammographic_mass
  - nhanes_stages
  - spectf
  - uci_ckd
  # Their many grades and codes stay numbers: one-hot, a ForestDiffusion fit takes minutes.
  - {use: dermatology, numeric: ["*"]}
  - {use: nhefs, numeric: ["*"], categorical: []}

augmenters:
  - smote
  # Far below the library's defaults (50, 100, 100 and 7), to keep the run short.
  - {use: forest_diffusion, params: {options: {n_t: 10, duplicate_K: 10, n_estimators: 15, max_depth: 4}}}
  - {use: smote_variants.ProWSyn, balance: [1.0]}
  - use: command
    label: smoothed_bootstrap
    params:
      run: [Rscript, smooth.R, "{train}", "{out}", "{rows}", "{seed}", "{target}", "{categories}"]
      files: []  # It reads no other file, so its results can be cached.

classifiers: [logistic, decision_tree]
cv: {folds: 3, seeds: [0], train_rows: [100]}
metrics: [roc_auc, brier]
