"""The log-linear language model that predicts a word's class, and then the word within its class."""
