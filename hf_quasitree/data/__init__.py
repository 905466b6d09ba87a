"""From a table's rows to the encoded splits that a run trains on. The steps, in order:

reading       each row becomes an `Example`, and `columns` says which cells hold its texts and its label
raw_corpus    the examples go into one Arrow file, `labels` numbers their labels, and `splitting` holds some out
preparing     rare words are hidden, and `tokenizing` encodes each row, which gives a `PreparedCorpus`
"""
