"""The steps of `make_sentiment.py`."""
