def known_failures(estimator):
    """The one check of scikit-learn's that the estimators cannot pass. It shuffles the rows, and wants 7 digits."""
    reason = "the rows' number and order decide the folds, the penalties and a neuron's steps"
    return {"check_sample_weight_equivalence_on_dense_data": reason}
