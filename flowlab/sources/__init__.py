"""Any SOURCE as a stream of batches, with its meter, clock and pack."""
