"""Parsing a data set's labels: inferring the task, and converting each label to class ids, a score or spans."""
