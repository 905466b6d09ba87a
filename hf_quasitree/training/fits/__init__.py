"""What is fitted in one go, before and after training."""
