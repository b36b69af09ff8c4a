"""Solving dnest's own linear models, whose penalty is a share of the largest useful one."""
