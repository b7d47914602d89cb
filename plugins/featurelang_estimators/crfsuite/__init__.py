"""The model files of CRFsuite."""
