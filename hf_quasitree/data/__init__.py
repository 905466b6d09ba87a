"""From rows to what training needs. The steps, in order:

reading    a table's rows become `Example`s; `columns` says which cells
corpus     the examples go into one Arrow file; `labels` numbers them and `splitting` holds some out
encoding   each distinct text is parsed once, and each row is tokenized
prepared   runs those steps, and adds the vocabulary, `vectors` and any parser
"""
