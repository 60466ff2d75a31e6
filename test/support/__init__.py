"""What several tests share, beyond the servers of the harness."""
