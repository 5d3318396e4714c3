"""The inner problem: the Gaussian posterior of the weights, given everything else."""
