"""What the local, journaled and Temporal runtimes share: the scheduler, and all that makes one attempt."""
