"""The runs on the papers' data: SST, SICK and Quora."""
