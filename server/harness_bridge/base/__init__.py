"""Small pieces that every layer above may use. They know nothing of runs or the ledger."""
