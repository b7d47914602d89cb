"""Labels that mark spans: BIO and its kin, the spans themselves, and their scores."""

from featurelang.labels.detection import SchemeFit, detect_scheme, scheme_fit, scheme_fits, warn_of_strays
from featurelang.labels.schemes import Scheme, forbidden_transitions
from featurelang.labels.spans import LabelSpans, SpanCounts, count_spans, find_spans, precision_recall_f1

__all__: list[str] = []  # All of it is internal.
