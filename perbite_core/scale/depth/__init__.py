"""What a depth image gives before any food is shaped: the table, and each dish's profile."""
