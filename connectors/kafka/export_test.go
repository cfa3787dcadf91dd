package kafka

// SmallTransactions is a [SinkOption] that commits after every 256 KiB.
func SmallTransactions(c *sinkConfig) { c.transactionBytes = 256 << 10 }
