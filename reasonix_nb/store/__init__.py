"""What is stored in the home folder: journals, the conversation index and the ledger."""
