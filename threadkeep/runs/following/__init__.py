"""Following a run from any process: its durable events, and the text that its model is writing."""
