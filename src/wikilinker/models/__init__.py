"""The models that are learned from the wiki. gensim and scikit-learn only train them; they are stored as arrays."""
