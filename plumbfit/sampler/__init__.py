"""The NUTS driver."""
