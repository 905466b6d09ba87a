"""The runs behind `hf-quasitree train` and `distill`: each carries out a plan, from the data to a saved checkpoint."""
