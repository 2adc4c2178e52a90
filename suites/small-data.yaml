# A quick survey of methods: four small tables at two training sizes. 1 to 3 minutes on 2 cores.
datasets: [haberman, heart_cleveland, hepatitis, spectf]

augmenters:
  - class_weight
  - {use: marginals, rows: [500]}
  - smote
  - {use: diffusion, rows: [500]}
  - distil

classifiers:
  - logistic
  - decision_tree
  - lightgbm
  - ensemble

cv: {folds: 4, seeds: [0], train_rows: [50, all]}
metrics: [roc_auc, brier]
