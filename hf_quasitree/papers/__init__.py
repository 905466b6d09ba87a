"""What only the papers' models need: their data sets, their recipes, word vectors, and training a parser."""
