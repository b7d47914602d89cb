"""Values for `scoring=` in a search over taggers."""

from sklearn.metrics import make_scorer

from featurelang.sklearn.metrics import flat_accuracy_score, sequence_accuracy_score

flat_accuracy = make_scorer(flat_accuracy_score)
sequence_accuracy = make_scorer(sequence_accuracy_score)
