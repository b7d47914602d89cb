"""A set of features: matching them in examples, naming them and storing them."""
