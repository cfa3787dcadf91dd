package kafka

// SmallTransactions is a [SinkOption] that commits after each chunk.
func SmallTransactions(c *sinkConfig) { c.transactionBytes = 1 }
