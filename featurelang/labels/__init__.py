"""Labels that mark spans: BIO and its kin, the spans themselves, and their scores."""

from featurelang.labels.detection import SchemeFit, detect_scheme, scheme_fit, scheme_fits, warn_of_strays
from featurelang.labels.marking import mark_spans, span_rules, without_overlaps
from featurelang.labels.matches import Matches, count_spans, macro_f1, precision_recall_f1
from featurelang.labels.schemes import Scheme, forbidden_transitions
from featurelang.labels.spans import Entity, LabelSpans, TextEntities, find_spans

__all__: list[str] = []  # All of it is internal.
