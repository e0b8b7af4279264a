"""What training needs whatever the task: the loop, optimizers, processes and checkpoints."""
