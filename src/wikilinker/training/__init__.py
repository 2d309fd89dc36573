"""Training the rankers, on the links of held-out articles and on the user's labelled documents."""
