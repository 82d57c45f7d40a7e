"""Evaluation, stage by stage: membership, firing, then the output stage of each kind of system."""
