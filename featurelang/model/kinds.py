"""Which class a model has. Its predictor decides, so a plugin's models get the same methods."""

from featurelang.model.fitted import Fitted
from featurelang.model.joint_model import JointModel
from featurelang.model.label_model import LabelModel
from featurelang.model.model import Model
from featurelang.model.multilabel_model import MultilabelModel
from featurelang.model.text_model import TextModel
from featurelang.plugin import JointPredictor, LanguageModel, MultilabelPredictor


def model_of(fitted: Fitted) -> Model:
    if isinstance(fitted.predictor, LanguageModel):
        return TextModel.of(fitted)
    if isinstance(fitted.predictor, MultilabelPredictor):
        return MultilabelModel.of(fitted)
    return (JointModel if isinstance(fitted.predictor, JointPredictor) else LabelModel).of(fitted)
