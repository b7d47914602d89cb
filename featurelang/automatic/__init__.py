"""From labelled data to a spec and its model, by trying templates and settings."""

from featurelang.automatic.running import Stopped, auto, suggest
